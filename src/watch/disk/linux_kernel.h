#pragma once

#include "watch/disk/kernel.h"

namespace dirwatch {

/// Without `with_inotify` it takes no inotify instance, and asking it for a watch throws.
std::shared_ptr<Kernel> linux_kernel(bool with_inotify, std::shared_ptr<sys::Executor> executor);

}  // namespace dirwatch
