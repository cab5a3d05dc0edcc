// The GPU planner. It works in two passes.
//
// Lowerings add steps in the model's order. Elementwise work joins the epilogue of the step that
// produces its latest operand, since all its other operands are ready by then. It gets a launch of
// its own only if that epilogue cannot take it. At this point every result has a buffer, as if it
// were stored.
//
// Finish then goes backwards from the downloads. It keeps a step only if something needs one of its
// results, and generates a store only for those results. So fusion needs no look-ahead: a value
// that only its own epilogue reads never reaches memory.

#include "delegates/gpu/plan/schedule.h"

#include <algorithm>
#include <utility>

#include "base/fingerprint.h"
#include "base/status_macros.h"

namespace gearbox::gpu {
namespace {

// Kernels index with int, and their grids are rounded up.
constexpr int64_t kMaxValues = int64_t{1} << (sizeof(size_t) == 8 ? 30 : 28);
// What a kernel's own parameters may take, before those of its epilogue.
constexpr ArgumentRoom kOwnRoom = {128, 6};

ArgumentRoom EpilogueRoom(const DeviceInfo& device, const Step& step) {
  constexpr size_t kMostBytes = 1024;
  // Few kernels take more than is set aside, and then 16 bytes for each argument is enough.
  const size_t own = step.own_arguments > 8 ? 16 * step.own_arguments : kOwnRoom.bytes;
  return {std::clamp(device.max_parameter_bytes, own, kMostBytes) - own,
          std::max(device.max_buffers, kOwnRoom.buffers) - kOwnRoom.buffers};
}

}  // namespace

bool Schedule::Require(bool condition, const char* reason) {
  if (!condition && ok()) status_ = Unsupported(reason);
  return ok();
}

void Schedule::BeginOp(std::string name) {
  op_name_ = std::move(name);
  ++op_count_;
}

Tensor Schedule::Allocate(const Shape& shape, Storage storage) {
  Fail(shape.Check());
  Require(!ok() || shape.elements() > 0, "it has an empty tensor");
  const Tensor tensor = {ok() ? shape : Shape(), storage, static_cast<int>(plan_.buffers.size())};
  // Kernels load whole words.
  const uint64_t bytes = (BytesOf(tensor.total_slices() * 4, storage) + 3) / 4 * 4;
  if (tensor.total_slices() * 4 > kMaxValues) {
    Fail(OverLimit("a tensor of shape ", shape, " is over the limit of ", kMaxValues, " values"));
  } else if (bytes > device_.max_buffer_bytes) {
    Fail(OverLimit("a tensor of shape ", shape, " takes ", bytes,
                   " bytes, but the device allocates at most ", device_.max_buffer_bytes));
  }
  plan_.buffers.push_back({Buffer::Role::kScratch, storage, static_cast<size_t>(bytes)});
  producers_.push_back(-1);
  return tensor;
}

Tensor Schedule::Constant(const Shape& shape, Storage storage, std::string key,
                          std::function<Numbers()> contents) {
  const Tensor tensor = Allocate(shape, storage);
  Buffer& buffer = plan_.buffers.back();
  buffer.role = Buffer::Role::kConstant;
  buffer.key = absl::StrCat(key, " ", NameOf(storage), " ", buffer.bytes);
  buffer.contents = std::move(contents);
  return tensor;
}

Tensor Schedule::Table(Numbers numbers, Storage storage) {
  const auto count = static_cast<int64_t>(numbers.size());
  numbers.resize(SlicesOf(count) * 4);
  std::string key =
      Fingerprint({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)});
  return Constant({count}, storage, std::move(key), [kept = std::move(numbers)] { return kept; });
}

void Schedule::AddStep(const Launch& launch, std::optional<Epilogue> epilogue, const Shape& shape) {
  for (const Argument& argument : launch.step().arguments) {
    if (argument.is_written()) producers_[argument.buffer] = static_cast<int>(pending_.size());
  }
  pending_.push_back({launch.step(), std::move(epilogue), op_count_});
  Step& step = pending_.back().step;
  step.arguments.push_back({Argument::kInt, -1, {static_cast<int32_t>(shape.last())}});
  step.own_arguments = step.arguments.size();
  step.label = absl::StrCat(shape, " ", op_name_);
  work_ += std::max(launch.step().flops, shape.elements());
}

Tensor Schedule::Produce(const Launch& launch, const Shape& shape, Storage storage) {
  const Tensor result = Allocate(shape, storage);
  if (!ok()) return result;
  producers_[result.buffer] = static_cast<int>(pending_.size());
  AddStep(launch, Epilogue(result), shape);
  return result;
}

void Schedule::Run(const Launch& launch, const Shape& shape) {
  if (ok()) AddStep(launch, std::nullopt, shape);
}

Tensor Schedule::Compute(Term term, const Shape& shape, Storage storage) {
  const Tensor result = Allocate(shape, storage);
  std::vector<Tensor> operands;
  term.Collect(operands);
  int step = -1;
  for (const Tensor& operand : operands) {
    const Shape own = operand.shape.Extended(std::max(shape.rank(), operand.shape.rank()));
    const auto fits = [](int64_t size, int64_t whole) { return size == whole || size == 1; };
    if (!Require(std::equal(own.begin(), own.end(), shape.begin(), shape.end(), fits),
                 "its operands do not broadcast to its output")) {
      return result;
    }
    step = std::max(step, producers_[operand.buffer]);
  }
  if (!ok()) return result;
  if (step < 0 || !pending_[step].epilogue ||
      !pending_[step].epilogue->CanAppend(term, result,
                                          EpilogueRoom(device_, pending_[step].step))) {
    step = static_cast<int>(pending_.size());
    const int64_t count = result.total_slices();
    AddStep(Launch("elementwise", FlatVariants(device_, count)).Ints({count}), Epilogue({shape}),
            shape);
  }
  Pending& host = pending_[step];
  if (std::exchange(host.last_op, op_count_) != op_count_) {
    absl::StrAppend(&host.step.label, "+", op_name_);
  }
  host.epilogue->Append(std::move(term), result);
  producers_[result.buffer] = step;
  return result;
}

Tensor Schedule::Regroup(const Tensor& source, int64_t pitch, const Shape& shape, Storage storage) {
  const int64_t count = Tensor{shape}.total_slices();
  return Produce(Launch("regroup", FlatVariants(device_, count))
                     .ReadInput(source)
                     .Ints({count})
                     .Ints({source.channels(), pitch}),
                 shape, storage);
}

Tensor Schedule::Reshape(const Tensor& tensor, const Shape& shape) {
  Fail(shape.Check());
  if (!Require(!ok() || shape.elements() == tensor.shape.elements(),
               "its output does not have the size that its operands give")) {
    return tensor;
  }
  const Tensor view = {shape, tensor.storage, tensor.buffer};
  if (view.channels() == tensor.channels() || (!view.is_padded() && !tensor.is_padded())) {
    return view;
  }
  return Regroup(tensor, tensor.slices() * 4, shape, tensor.storage);
}

Tensor Schedule::Upload(int index, const Shape& shape, Storage host, Storage storage) {
  const Tensor dense = Allocate({shape.elements()}, host);
  if (!ok()) return dense;
  plan_.buffers[dense.buffer].role = Buffer::Role::kUpload;
  plan_.uploads.push_back(
      {index, dense.buffer, static_cast<size_t>(BytesOf(shape.elements(), host))});
  const Tensor view = {shape, host, dense.buffer};
  if (view.is_padded()) return Regroup(view, view.channels(), shape, storage);
  return host == storage ? view : Compute(view, shape, storage);
}

void Schedule::Download(int index, const Tensor& tensor, Storage host) {
  if (!ok()) return;
  BeginOp("output");
  Tensor dense = tensor;
  if (tensor.is_padded() && tensor.rows() > 1) {
    dense = Regroup(tensor, tensor.slices() * 4, {tensor.shape.elements()}, host);
  } else if (host != tensor.storage ||
             plan_.buffers[tensor.buffer].role != Buffer::Role::kScratch) {
    dense = Compute(tensor, tensor.shape, host);
  }
  plan_.buffers[dense.buffer].role = Buffer::Role::kDownload;
  plan_.downloads.push_back(
      {index, dense.buffer, static_cast<size_t>(BytesOf(tensor.shape.elements(), host))});
}

Tensor Schedule::FaultRecord() {
  if (plan_.fault_buffer < 0) {
    plan_.fault_buffer = Allocate({2}, Storage::kInt32).buffer;
    plan_.buffers.back().role = Buffer::Role::kDownload;
  }
  return {{2}, Storage::kInt32, plan_.fault_buffer};
}

Plan Schedule::Finish() && {
  std::vector<bool> needed(plan_.buffers.size());
  for (const Transfer& download : plan_.downloads) needed[download.buffer] = true;
  const auto is_needed = [&needed](const Argument& argument) {
    return argument.is_written() && needed[argument.buffer];
  };
  for (auto pending = pending_.rbegin(); pending != pending_.rend(); ++pending) {
    Step& step = pending->step;
    if (pending->epilogue ? !pending->epilogue->Emit(needed, step)
                          : std::none_of(step.arguments.begin(), step.arguments.end(), is_needed)) {
      continue;
    }
    for (const Argument& argument : step.arguments) {
      if (argument.buffer >= 0 && !argument.is_written()) needed[argument.buffer] = true;
    }
    for (Variant& variant : step.variants) {
      // Inputs and outputs are parts of a buffer, of which not every driver makes an image.
      if (variant.image && plan_.buffers[step.arguments[0].buffer].role != Buffer::Role::kScratch) {
        variant.image.reset();
      }
    }
    plan_.steps.push_back(std::move(step));
  }
  std::reverse(plan_.steps.begin(), plan_.steps.end());
  return std::move(plan_);
}

}  // namespace gearbox::gpu
