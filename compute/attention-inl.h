// What attention needs beside its products: masks, the softmax and rotary embeddings.

OpenKeys FindOpenKeys(const float* mask, int count, float margin) {
  Floats highs = LoadFloats(mask);
  ForEachVector(count, [&](int64_t at) HWY_ATTR { highs = hn::Max(LoadFloats(mask + at), highs); });
  const float highest = hn::ReduceMax(kF32, highs);
  // The highest itself is never below this, and nor is a NaN.
  const Floats least = Splat(highest - margin);
  const auto is_closed = [=](int at) HWY_ATTR {
    return hn::AllTrue(kF32, hn::Lt(LoadFloats(mask + at), least));
  };
  OpenKeys open = {0, count, highest};
  while (open.end - open.begin >= 2 * kLanes && is_closed(open.begin)) open.begin += kLanes;
  while (open.end - open.begin >= 2 * kLanes && is_closed(open.end - kLanes)) open.end -= kLanes;
  const auto is_zero = [=](int at) HWY_ATTR {
    return hn::AllTrue(kF32, hn::Eq(LoadFloats(mask + HWY_MIN(at, count - kLanes)), Splat(0)));
  };
  int at = open.begin;
  while (at < open.end && !is_zero(at)) at += kLanes;
  open.zeros_begin = HWY_MIN(at, count);
  while (at < open.end && is_zero(at)) at += kLanes;
  open.zeros_end = HWY_MIN(at, count);
  return open;
}

void FillMasked(const uint8_t* mask, bool masks_when, float fill, int count, float* row) {
  FillRow(kF32, count, row, [=](int64_t at) HWY_ATTR {
    const auto is_false =
        hn::RebindMask(kF32, hn::Eq(LoadBytes(kI32, mask + at, {}), hn::Zero(kI32)));
    const Floats scores = LoadFloats(row + at);
    return masks_when ? hn::IfThenElse(is_false, scores, Splat(fill))
                      : hn::IfThenElse(is_false, Splat(fill), scores);
  });
}

// Lanes past the last row repeat it.
void UpdatePanel(const PanelRows& shared, const PanelUpdate& how) {
  const PanelRows rows = shared;
  const PanelUpdate update = how;
  const ptrdiff_t width = ptrdiff_t{VectorsFor(rows.rows, kLanes)} * kLanes;
  const Floats number = Splat(update.number);
  for (int row = 0; row < rows.rows; row += kLanes) {
    for (int first = 0; first < rows.elements; first += kLanes) {
      const int count = HWY_MIN(rows.elements - first, kLanes);
      Floats square[kLanes];
      HWY_UNROLL(kGroup)
      for (int i = 0; i < kLanes; ++i) {
        const int64_t at = rows.offsets[HWY_MIN(row + i, rows.rows - 1)] + first;
        const auto* bytes = static_cast<const uint8_t*>(update.base);
        square[i] = update.op <= PanelUpdate::kAdd
                        ? hn::LoadN(kF32, static_cast<const float*>(update.base) + at, count)
                        : AsFloats(hn::PromoteTo(kI32, hn::LoadN(kNarrowBytes, bytes + at, count)));
      }
      TransposeSquare(square);
      float* place = rows.panel + first * width + row;
      HWY_UNROLL(kGroup)
      for (int i = 0; i < kLanes && i < count; ++i, place += width) {
        Floats x = square[i];
        if (update.op == PanelUpdate::kSetScaled) {
          x = hn::Mul(x, number);
        } else if (update.op == PanelUpdate::kAdd) {
          x = hn::Add(x, LoadFloats(place));
        } else {
          x = hn::IfThenElse(
              hn::Eq(hn::Min(x, Splat(1)), Splat(update.op == PanelUpdate::kFillIfTrue ? 1 : 0)),
              number, LoadFloats(place));
        }
        StoreFloats(x, place);
      }
    }
  }
}

void UnpackPanel(const PanelRows& shared, const float* divisors, float* base) {
  const PanelRows rows = shared;
  const ptrdiff_t width = ptrdiff_t{VectorsFor(rows.rows, kLanes)} * kLanes;
  for (int row = 0; row < rows.rows; row += kLanes) {
    const Floats shares = hn::Div(Splat(1), LoadFloats(divisors + row));
    for (int first = 0; first < rows.elements; first += kLanes) {
      const int count = HWY_MIN(rows.elements - first, kLanes);
      Floats square[kLanes];
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) {
        const float* place = rows.panel + (first + HWY_MIN(i, count - 1)) * width + row;
        square[i] = hn::Mul(LoadFloats(place), shares);
      }
      TransposeSquare(square);
      HWY_UNROLL(1)
      for (int i = 0; i < HWY_MIN(rows.rows - row, kLanes); ++i) {
        hn::StoreN(square[i], kF32, base + rows.offsets[row + i] + first, count);
      }
    }
  }
}

// Each query has a lane, so no maximum or sum is taken across a vector.
void WeighScores(const RunningSoftmax& shared, float* scores, int keys,
                 const UpcomingRows (&upcoming)[2]) {
  const RunningSoftmax softmax = shared;
  const ptrdiff_t width = ptrdiff_t{softmax.vectors} * kLanes;
  for (ptrdiff_t lane = 0; lane < width; lane += kLanes) {
    float* const column = scores + lane;
    const Floats before = LoadFloats(softmax.highest + lane);
    // From both ends, since each comparison waits for the one before.
    Floats highest = before;
    Floats from_end = before;
    HWY_UNROLL(2)
    for (ptrdiff_t low = 0, high = (keys - 1) * width; low <= high; low += width, high -= width) {
      highest = hn::Max(LoadFloats(column + low), highest);
      from_end = hn::Max(LoadFloats(column + high), from_end);
    }
    highest = hn::Max(highest, from_end);
    Floats sums = hn::Zero(kF32);
    // Each vector of lanes fetches another cache line of the rows.
    const auto first = upcoming[0];
    const auto second = upcoming[1];
    const ptrdiff_t line = lane / kLanes * 16;
    ptrdiff_t first_at = HWY_MIN(line, first.elements - 1);
    ptrdiff_t second_at = HWY_MIN(line, second.elements - 1);
    const auto weights_at = [&](int64_t at) HWY_ATTR {
      Prefetch</*kLevel=*/2>(first.first, 4 * std::exchange(first_at, first_at + first.stride));
      Prefetch</*kLevel=*/2>(second.first, 4 * std::exchange(second_at, second_at + second.stride));
      return ExpOfNegative(hn::Sub(LoadFloats(column + at), highest));
    };
    ptrdiff_t at = 0;
    const auto add = [&](Floats weights) HWY_ATTR {
      StoreFloats(weights, column + std::exchange(at, at + width));
      sums = hn::Add(sums, weights);
    };
    while (kGroup > 1 && at + kGroup * width <= keys * width) {
      for (const Floats weights : ComputeGroup<kGroup>(at, width, weights_at)) add(weights);
    }
    HWY_UNROLL(2)
    while (at < keys * width) add(weights_at(at));
    const Floats decay = ExpOfNegative(hn::Sub(before, highest));
    StoreFloats(highest, softmax.highest + lane);
    StoreFloats(decay, softmax.decay + lane);
    StoreFloats(hn::MulAdd(LoadFloats(softmax.sums + lane), decay, sums), softmax.sums + lane);
  }
}

void AddDecayed(const RunningSoftmax& softmax, const float* terms, int depth, float* results) {
  const ptrdiff_t width = ptrdiff_t{softmax.vectors} * kLanes;
  for (ptrdiff_t lane = 0; lane < width; lane += kLanes) {
    const Floats decay = LoadFloats(softmax.decay + lane);
    const auto is_left = hn::Ne(decay, hn::Zero(kF32));
    for (ptrdiff_t at = lane; at < depth * width; at += width) {
      const Floats earlier = hn::IfThenElseZero(is_left, LoadFloats(results + at));
      StoreFloats(hn::MulAdd(earlier, decay, LoadFloats(terms + at)), results + at);
    }
  }
}

void Rotate(const Rotation& rotation) {
  const Rotation row = rotation;
  const auto rotate = [&row](auto tag, int64_t at) HWY_ATTR {
    const auto load = [tag, at](const float* from) HWY_ATTR { return hn::LoadU(tag, from + at); };
    const auto first = load(row.in);
    const auto second = load(row.in + row.half);
    hn::StoreU(hn::Sub(hn::Mul(first, load(row.cos)), hn::Mul(second, load(row.sin))), tag,
               row.out + at);
    hn::StoreU(hn::Add(hn::Mul(second, load(row.cos + row.second_angles)),
                       hn::Mul(first, load(row.sin + row.second_angles))),
               tag, row.out + row.half + at);
  };
  if (row.half >= kLanes) {
    return ForEachVector(row.half, [&](int64_t at) HWY_ATTR { rotate(kF32, at); });
  }
  for (int at = 0; at < row.half; ++at) rotate(hn::CappedTag<float, 1>(), at);
}
