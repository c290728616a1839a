// How the sanitizers treat every test program. Without them, nothing calls these.

// NOLINTBEGIN(readability-identifier-naming): the sanitizers look these up by name.
extern "C" {

// A request for more memory than there is must fail as it does without a sanitizer. No test needs 1 GiB.
[[gnu::visibility("default")]] const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=1024:detect_stack_use_after_return=1";
}

// The tests of forking start threads in the child.
[[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=1024:die_after_fork=0";
}

[[gnu::visibility("default")]] const char* __ubsan_default_options() { return "print_stacktrace=1"; }

[[gnu::visibility("default")]] const char* __lsan_default_options() { return "print_suppressions=0"; }

// Only memory that these allocate. Lavapipe and the validation layer each lose some blocks while they run.
// The layer also drops, at exit, the only pointers to the pipelines that we keep for the life of the process.
[[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libvulkan\nleak:libVkLayer\nleak:libLLVM\n";
}
}
// NOLINTEND(readability-identifier-naming)
