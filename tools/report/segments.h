// A trial's devices in the groups that a rule can name, each compared with the control's.

#pragma once

#include <cstdint>
#include <vector>

#include "tools/report/contrast.h"
#include "tools/report/trial.h"

namespace gearbox::report {

// How the data are read.
struct Assumptions {
  bool adjusts_for_hardware = true;
  // If it is an arm, unexplained gaps hid the worst for it and the best for the other: its devices
  // with such a gap all crashed, and none of the other's did or failed to run.
  int gaps_against = -1;
};

// One group's devices with one model. Both arms have some.
struct Segment {
  size_t group;
  int model;
  std::vector<Member> members;
  // Its part of the chance of a false alarm that all segments share.
  double share = 0;
  // It has just the devices of an earlier segment, whose share it gives. It is not tested again.
  bool is_repeat = false;
};

// One arm and the control. The trial must outlive it.
class Breakdown {
 public:
  Breakdown(const Trial& trial, int arm, const Assumptions& assumptions);

  // In the order in which reports show them. None has every device of its model.
  const std::vector<Segment>& segments() const { return segments_; }
  const Group& group(size_t index) const { return groups_[index].group; }
  // The narrowest group that holds all of a group of hardware: a GPU, a family or a brand.
  // groups() if there is none.
  size_t Wider(size_t group) const { return groups_[group].wider; }
  size_t groups() const { return groups_.size(); }
  bool Contains(size_t outer, size_t inner) const;
  // The devices with this model, in the order of their hardware.
  const std::vector<Member>& members(int model) const { return by_model_[model]; }

  // These leave out what has been set aside.
  Contrast Total(int model) const { return Of(by_model_[model]); }
  Contrast Of(const Segment& segment) const { return Of(segment.members); }
  // The groups share no device.
  Contrast Of(const std::vector<size_t>& groups, int model) const;

  // With all of their models, since a rule would apply to all. For software, that is every device
  // that ever had it.
  void SetAside(size_t group);
  void RestoreAll() { is_aside_.assign(is_aside_.size(), false); }

 private:
  struct Grouped {
    Group group;
    std::vector<Member> members;
    size_t wider;
  };

  void GroupHardware(const std::vector<Member>& members);
  void MakeSegments();
  Contrast Of(const std::vector<Member>& members) const;

  const Trial& trial_;
  std::vector<std::vector<Member>> by_model_;
  std::vector<Grouped> groups_;
  std::vector<Segment> segments_;
  std::vector<bool> is_aside_;  // By device.
};

}  // namespace gearbox::report
