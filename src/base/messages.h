#pragma once

#include <string>

// The few lines that Wootz says to the user. TF_CPP_MIN_LOG_LEVEL silences them as it does TensorFlow's.
namespace wootz::messages {

void inform(const std::string& line);

// Says each distinct line once.
void warn(const std::string& line);

// While held, lines wait for `take` and do not go to stderr, which a notebook's cell does not show.
void hold(bool held);
std::string take();

}  // namespace wootz::messages
