// ThreadSanitizer cannot see the synchronisation inside libraries that were built without it:
// glibc's as it frees a dead thread's variables, and libstdc++'s count of an exception's owners.
extern "C" const char* __tsan_default_suppressions() {
  return "race:_dl_deallocate_tls\n"
         "race:std::__exception_ptr::exception_ptr::_M_release\n";
}

extern "C" const char* __tsan_default_options() {
  return "atexit_sleep_ms=20 halt_on_error=1";
}
