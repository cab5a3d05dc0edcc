#include "runtime/c/default_delegate.h"

#include <atomic>

namespace gearbox {
namespace {

std::atomic<DefaultDelegateFactory> default_factory{nullptr};

}  // namespace

void SetDefaultDelegateFactory(DefaultDelegateFactory factory) { default_factory = factory; }

DefaultDelegateFactory GetDefaultDelegateFactory() { return default_factory; }

}  // namespace gearbox
