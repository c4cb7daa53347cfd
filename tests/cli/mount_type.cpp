// Preloaded by tests: every mount has the type that $MOUNT_TYPE gives, as a decimal number.

#include <dlfcn.h>
#include <sys/vfs.h>

#include <cstdlib>

namespace {

template <typename Subject>
int with_other_type(const char* call, Subject subject, struct statfs64* info) {
  const auto real = reinterpret_cast<int (*)(Subject, struct statfs64*)>(::dlsym(RTLD_NEXT, call));
  const int result = real(subject, info);
  if (const char* type = std::getenv("MOUNT_TYPE")) info->f_type = std::atol(type);
  return result;
}

}  // namespace

extern "C" int statfs64(const char* file, struct statfs64* buf) noexcept {
  return with_other_type("statfs64", file, buf);
}

extern "C" int fstatfs64(int fildes, struct statfs64* buf) noexcept {
  return with_other_type("fstatfs64", fildes, buf);
}
