/* Loads a model with one input and one output, both of floats, and runs it.
 *
 *   run_model MODEL.wootz < NUMBERS
 *
 * The numbers are the input's elements, with white space between. If it has a size that is not fixed, such as
 * the batch's, their count decides that. The output's elements are printed one to a line. */
#include <stdio.h>
#include <stdlib.h>
#include <wootz/wootz.h>

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(wootz_status status) {
  if (status != WOOTZ_OK) fail(wootz_error_message());
}

static float* read_numbers(int64_t* count) {
  float* numbers = NULL;
  size_t room = 0;
  char word[64], *end = NULL;
  for (*count = 0; scanf("%63s", word) == 1; ++*count) {
    if ((size_t)*count == room) {
      room = 2 * room + 1024;
      float* more = realloc(numbers, room * sizeof *numbers);
      if (more == NULL) fail("out of memory");
      numbers = more;
    }
    numbers[*count] = strtof(word, &end);
    if (*end != '\0') fail("the input has a word that is no number");
  }
  return numbers;
}

/* The last size that is not fixed takes what is left, and any before it are 1. */
static wootz_dims fit(wootz_dims shape, int64_t count) {
  int64_t fixed = 1, *open = NULL;
  for (int axis = 0; axis < shape.count; ++axis) {
    if (shape.at[axis] == WOOTZ_ANY) {
      open = &shape.at[axis];
      *open = 1;
    }
    fixed *= shape.at[axis];
  }
  if (open != NULL && fixed > 0) *open = count / fixed;
  if (count != (open != NULL ? *open : 1) * fixed)
    fail("the count of numbers does not fit the model's input");
  return shape;
}

int main(int argc, char** argv) {
  wootz_model* model = NULL;
  wootz_tensor *input = NULL, *output = NULL;
  wootz_info info;
  int64_t count = 0;
  if (argc != 2) fail("usage: run_model MODEL.wootz < NUMBERS");

  check(wootz_model_load(argv[1], WOOTZ_AUTO, &model));
  check(wootz_model_info(model, WOOTZ_INPUTS, 0, &info));
  float* numbers = read_numbers(&count);
  check(wootz_tensor_wrap(WOOTZ_FLOAT32, fit(info.shape, count), numbers, free, numbers, &input));
  check(wootz_model_predict(model, &input, 1, &output, 1));
  if (wootz_tensor_dtype(output) != WOOTZ_FLOAT32) fail("the model's output is not of floats");

  const float* results = wootz_tensor_data(output);
  for (int64_t i = 0; i < wootz_tensor_count(output); ++i) printf("%.9g\n", results[i]);

  wootz_tensor_free(input);
  wootz_tensor_free(output);
  wootz_model_free(model);
  return EXIT_SUCCESS;
}
