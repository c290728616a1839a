/* Trains two LSTMs to tell tomorrow's close from the last 60, and saves them.
 *
 *   train_prices PRICES.csv MODEL.wootz [EPOCHS]
 *
 * The file has a header, a column `close`, and a row for each day. The saved model takes and gives prices. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wootz/wootz.h>

#define WINDOW 60
#define BATCH 32
#define MAX_DAYS 100000

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(wootz_status status) {
  if (status != WOOTZ_OK) fail(wootz_error_message());
}

/* Where a line's field starts, or NULL if it has fewer. */
static const char* field(const char* line, int column) {
  for (; line != NULL && column > 0; --column) {
    line = strchr(line, ',');
    if (line != NULL) ++line;
  }
  return line;
}

/* Returns the number of days. */
static int read_closes(const char* path, float* closes) {
  char line[4096], *end = NULL;
  int column = 0, days = 0;
  FILE* file = fopen(path, "r");
  if (file == NULL || fgets(line, sizeof line, file) == NULL) fail("cannot read the file of prices");
  for (;; ++column) {
    const char* name = field(line, column);
    if (name == NULL) fail("the file has no column 'close'");
    if (strcspn(name, ",\r\n") == 5 && strncmp(name, "close", 5) == 0) break;
  }
  while (fgets(line, sizeof line, file) != NULL) {
    const char* close = field(line, column);
    if (days == MAX_DAYS) fail("the file has more than 100,000 days");
    if (close != NULL) closes[days++] = strtof(close, &end);
    if (close == NULL || end == close) fail("a row has no number for 'close'");
  }
  fclose(file);
  return days;
}

/* x * factor + offset */
static wootz_value* rescale(wootz_value* x, double factor, double offset) {
  wootz_value* number = NULL;
  check(wootz_scalar(x, factor, &number));
  check(wootz_binary(WOOTZ_MULTIPLY, x, number, &x));
  check(wootz_scalar(x, offset, &number));
  check(wootz_binary(WOOTZ_ADD, x, number, &x));
  return x;
}

/* Inside the model, prices from `low` to `low + range` are 0 to 1. */
static wootz_model* build_model(double low, double range) {
  wootz_graph* graph = NULL;
  wootz_value *inputs[2], *x = NULL, *forecast = NULL, *loss = NULL;
  wootz_model* model = NULL;
  wootz_recurrent_options lstm = wootz_recurrent_defaults(WOOTZ_LSTM, 50);
  const wootz_optimizer adam = wootz_optimizer_defaults(WOOTZ_ADAM, 1e-3);

  check(wootz_graph_create(1, &graph));
  check(wootz_input(graph, "closes", WOOTZ_FLOAT32, WOOTZ_DIMS(WOOTZ_ANY, WINDOW, 1), &inputs[0]));
  check(wootz_input(graph, "next", WOOTZ_FLOAT32, WOOTZ_DIMS(WOOTZ_ANY, 1), &inputs[1]));

  x = rescale(inputs[0], 1 / range, -low / range);
  lstm.sequences = true;
  check(wootz_recurrent("lower", x, NULL, NULL, &lstm, &x, NULL));
  check(wootz_dropout(x, 0.2, &x));
  lstm.sequences = false;
  check(wootz_recurrent("upper", x, NULL, NULL, &lstm, &x, NULL));
  check(wootz_dropout(x, 0.2, &x));
  check(wootz_dense("head", x, 1, WOOTZ_LINEAR, true, &x));
  forecast = rescale(x, range, low);
  check(wootz_loss(WOOTZ_SQUARED_ERROR, x, rescale(inputs[1], 1 / range, -low / range), &loss));

  check(wootz_model_create(inputs, 1, &forecast, 1, NULL, WOOTZ_AUTO, &model));
  check(wootz_model_compile(model, inputs, 2, loss, &adam));
  wootz_graph_free(graph);
  return model;
}

static void train(wootz_model* model, const float* closes, int days, long epochs) {
  static float windows[BATCH][WINDOW], next[BATCH];
  const int starts = days - WINDOW, steps = (starts + BATCH - 1) / BATCH;
  wootz_tensor* batch[2];
  check(wootz_tensor_wrap(WOOTZ_FLOAT32, WOOTZ_DIMS(BATCH, WINDOW, 1), windows, NULL, NULL, &batch[0]));
  check(wootz_tensor_wrap(WOOTZ_FLOAT32, WOOTZ_DIMS(BATCH, 1), next, NULL, NULL, &batch[1]));

  for (long epoch = 1; epoch <= epochs; ++epoch) {
    double total = 0;
    for (int step = 0; step < steps; ++step) {
      float loss = 0;
      for (int row = 0; row < BATCH; ++row) {
        const float* window = closes + rand() % starts;
        memcpy(windows[row], window, sizeof windows[row]);
        next[row] = window[WINDOW];
      }
      check(wootz_model_train(model, batch, 2, &loss));
      total += loss;
    }
    printf("epoch %ld: loss %.6f\n", epoch, total / steps);
  }
  wootz_tensor_free(batch[0]);
  wootz_tensor_free(batch[1]);
}

static float predict(wootz_model* model, float* window) {
  wootz_tensor *input = NULL, *output = NULL;
  check(wootz_tensor_wrap(WOOTZ_FLOAT32, WOOTZ_DIMS(1, WINDOW, 1), window, NULL, NULL, &input));
  check(wootz_model_predict(model, &input, 1, &output, 1));
  const float forecast = *(const float*)wootz_tensor_data(output);
  wootz_tensor_free(input);
  wootz_tensor_free(output);
  return forecast;
}

int main(int argc, char** argv) {
  static float closes[MAX_DAYS];
  if (argc < 3 || argc > 4) fail("usage: train_prices PRICES.csv MODEL.wootz [EPOCHS]");
  const long epochs = argc > 3 ? strtol(argv[3], NULL, 10) : 5;
  if (epochs < 1) fail("EPOCHS must be at least 1");
  const int days = read_closes(argv[1], closes);
  if (days <= WINDOW) fail("the file must have more than 60 days");

  float low = closes[0], high = closes[0];
  for (int day = 1; day < days; ++day) {
    if (closes[day] < low) low = closes[day];
    if (closes[day] > high) high = closes[day];
  }

  wootz_model* model = build_model(low, high > low ? high - low : 1);
  train(model, closes, days, epochs);
  check(wootz_model_save(model, argv[2], false));
  printf("next close: %.9g\n", predict(model, closes + days - WINDOW));
  wootz_model_free(model);
  return EXIT_SUCCESS;
}
