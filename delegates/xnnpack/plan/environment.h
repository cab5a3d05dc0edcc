#pragma once

#include <xnnpack.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "base/pages.h"
#include "configuration/plugin_context.h"
#include "delegates/xnnpack/options.h"
#include "delegates/xnnpack/plan/thread_pool.h"

namespace gearbox::xnnpack {

// Memory that is in use only while a partition runs, so that those of one subgraph can share it.
class Workspace {
 public:
  // For our stages. Growing moves it, and loses its contents. False if memory runs out.
  bool Reserve(size_t bytes) {
    if (bytes <= bytes_) return true;
    Pages pages(bytes, bytes);
    if (pages.data() == nullptr) return false;
    pages_ = std::move(pages);
    bytes_ = bytes;
    is_resident_ = false;
    return true;
  }

  char* data() {
    if (!std::exchange(is_resident_, true)) Prefault(pages_.data(), bytes_);
    return pages_.data();
  }

  // For XNNPACK's runtimes. Null if memory runs out.
  xnn_workspace_t xnnpack() {
    xnn_workspace_t created = nullptr;
    if (xnnpack_ == nullptr && xnn_create_workspace(&created) == xnn_status_success) {
      xnnpack_.reset(created);
    }
    return xnnpack_.get();
  }

 private:
  Pages pages_;
  size_t bytes_ = 0;
  bool is_resident_ = true;
  std::unique_ptr<xnn_workspace, decltype(&xnn_release_workspace)> xnnpack_{nullptr,
                                                                            xnn_release_workspace};
};

// What a kernel borrows from its delegate.
struct Environment {
  const Options& options;
  int most_threads;
  ThreadPools& pools;
  Workspace& workspace;
  DelegateObserver* observer;  // May be null.
  std::atomic<int>& last_error;
};

}  // namespace gearbox::xnnpack
