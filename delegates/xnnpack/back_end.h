#pragma once

#include <atomic>
#include <memory>

#include "delegates/cpu/back_end.h"
#include "delegates/xnnpack/options.h"

namespace gearbox::xnnpack {

// Gearbox's CPU engine, with XNNPACK as the provider of all that the engine does not take. XNNPACK
// must be initialised.
class BackEnd : public cpu::BackEnd {
 public:
  // Both pointers may be null.
  BackEnd(const Options& options, std::shared_ptr<graph::WeightCache> weight_cache,
          std::shared_ptr<DelegateObserver> observer);

  // The last xnn_status that was not success.
  int last_error() const { return last_error_; }

 private:
  std::unique_ptr<cpu::Provider> NewProvider() override;

  Options options_;
  std::atomic<int> last_error_{0};
};

}  // namespace gearbox::xnnpack
