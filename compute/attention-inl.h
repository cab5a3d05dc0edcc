// What attention needs beside its products: masks and rotary embeddings.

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
