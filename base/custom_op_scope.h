#pragma once

#include <utility>

namespace gearbox {

// Whether this thread is in the kernel of a custom op that no delegate took. That is the app's own
// code, so its crash says nothing against the delegate that runs the rest of the graph.
inline thread_local bool is_in_custom_op = false;

class [[nodiscard]] CustomOpScope {
 public:
  CustomOpScope() : was_inside_(std::exchange(is_in_custom_op, true)) {}
  CustomOpScope(const CustomOpScope&) = delete;
  CustomOpScope& operator=(const CustomOpScope&) = delete;
  ~CustomOpScope() { is_in_custom_op = was_inside_; }

 private:
  bool was_inside_;
};

}  // namespace gearbox
