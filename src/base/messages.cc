#include "base/messages.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

namespace wootz::messages {
namespace {

struct Mailbox {
  std::mutex mutex;
  bool held = false;
  std::string waiting;
  std::set<std::string> said;
};

Mailbox& mailbox() {
  static auto* const instance = new Mailbox;  // Never destroyed: other threads may speak during exit.
  return *instance;
}

void say(int severity, const std::string& line) {
  const char* level = std::getenv("TF_CPP_MIN_LOG_LEVEL");
  if (level != nullptr && std::strtol(level, nullptr, 10) > severity) return;
  Mailbox& box = mailbox();
  const std::lock_guard lock(box.mutex);
  if (!box.said.insert(line).second) return;
  if (box.held) {
    box.waiting += line + '\n';
  } else {
    std::fputs((line + '\n').c_str(), stderr);
  }
}

}  // namespace

void inform(const std::string& line) { say(0, line); }

void warn(const std::string& line) { say(1, "Wootz: " + line); }

void hold(bool held) {
  const std::lock_guard lock(mailbox().mutex);
  mailbox().held = held;
}

std::string take() {
  const std::lock_guard lock(mailbox().mutex);
  return std::exchange(mailbox().waiting, {});
}

}  // namespace wootz::messages
