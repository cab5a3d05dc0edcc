// A delegate that stands for another, which is made only when an Interpreter needs it. Making a
// delegate may load a driver, and a Runner must validate that in a child process first.

#pragma once

#include <cstdint>

#include "runtime/c/common.h"

namespace gearbox {

struct DeferredDelegate : TfLiteDelegate {
  // Its `flags`: none of LiteRT's, and a pattern that no other delegate has by chance.
  static constexpr int64_t kFlags = INT64_C(0x4742'5844'0000'0000);

  // Null if `delegate` is of another kind. It may come from another copy of Gearbox's code.
  static DeferredDelegate* From(TfLiteDelegate* delegate) {
    const bool is_deferred = delegate != nullptr && delegate->flags == kFlags;
    return is_deferred ? static_cast<DeferredDelegate*>(delegate) : nullptr;
  }

  // Gives the delegate that it stands for, which it owns. If that cannot be made it gives itself,
  // and its Prepare fails with the reason.
  TfLiteDelegate* (*resolve)(DeferredDelegate& self);
};

}  // namespace gearbox
