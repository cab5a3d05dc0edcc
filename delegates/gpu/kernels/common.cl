// Loads, stores and indices.
//
// A tensor is rows of channels, and a row is a whole number of slices: vectors of four channels.
// Lanes past the last channel hold zero. In registers a slice is a float4 whatever its storage.
// Integers of up to 16 bits are held by value, and those of 32 bits by their bit pattern.
//
// An index counts slices, but for load_one_*, where it counts values. A slice is always stored
// whole, so no two work-items write to one word.

#define ZERO float4(0.0f)
#define ONE float4(1.0f)
#define LANES int4(0, 1, 2, 3)
#define EACH(index, count) UNROLL for (int index = 0; index < (count); ++index)

// Signed fields of `width` bits, each of which starts at that bit of its word.
INLINE float4 unpack_fields(const uint4 words, const int4 first, const int width) {
  return convert_float4(as_int4(words << as_uint4(32 - width - first)) >> (32 - width));
}

INLINE float4 load_int(const Source from, const int index) { return load_float(from, index); }
INLINE float4 load_half(const Source from, const int index) {
  return widen_halves(load_pair(from, index));
}
INLINE float4 load_short(const Source from, const int index) {
  return unpack_fields(load_pair(from, index).xxyy, int4(0, 16, 0, 16), 16);
}
INLINE float4 load_char(const Source from, const int index) {
  return unpack_fields(uint4(load_word(from, index)), LANES * 8, 8);
}
INLINE float4 load_uchar(const Source from, const int index) {
  return convert_float4((int4(INT(load_word(from, index))) >> (LANES * 8)) & 255);
}
INLINE float4 load_nibble(const Source from, const int index) {
  return unpack_fields(uint4(load_word(from, index >> 1)), LANES * 4 + (index & 1) * 16, 4);
}

// A slice's bits as they are stored, for products that multiply them so.
INLINE float4 load_packed_halves(const Source from, const int index) {
  const uint2 bits = load_pair(from, index);
  return as_float4(uint4(bits.x, bits.y, 0u, 0u));
}
#ifdef HAS_IMAGE
INLINE float4 load_packed_texel(Operand from, const int index) {
  const uint2 bits = pack_exact_halves(load_texel(from, index));
  return as_float4(uint4(bits.x, bits.y, 0u, 0u));
}
#endif
INLINE float4 load_packed_bytes(const Source from, const int index) {
  return float4(as_float(load_word(from, index)));
}

// The word that holds a value of 2^`size` bytes, shifted so that the value comes first.
INLINE uint load_field(const Source from, const int index, const int size) {
  return load_word(from, index >> (2 - size)) >> UINT(((index << size) & 3) * 8);
}

INLINE float load_one_float(const Source from, const int index) {
  return as_float(load_word(from, index));
}
INLINE float load_one_int(const Source from, const int index) {
  return load_one_float(from, index);
}
INLINE float load_one_half(const Source from, const int index) {
  return widen_halves(uint2(load_field(from, index, 1))).x;
}
INLINE float load_one_short(const Source from, const int index) {
  return FLOAT(INT(load_field(from, index, 1) << 16) >> 16);
}
INLINE float load_one_char(const Source from, const int index) {
  return FLOAT(INT(load_field(from, index, 0) << 24) >> 24);
}
INLINE float load_one_uchar(const Source from, const int index) {
  return FLOAT(INT(load_field(from, index, 0) & 255u));
}

INLINE void store_int(const float4 value, const Target to, const int index) {
  store_float(value, to, index);
}
INLINE void store_half(const float4 value, const Target to, const int index) {
  store_pair(narrow_to_halves(value), to, index);
}
INLINE void store_short(const float4 value, const Target to, const int index) {
  const uint4 fields = as_uint4(convert_int4(value)) & 0xFFFFu;
  store_pair(fields.xz | fields.yw << 16, to, index);
}
INLINE void store_char(const float4 value, const Target to, const int index) {
  const uint4 fields = (as_uint4(convert_int4(value)) & 255u) << as_uint4(LANES * 8);
  store_word(fields.x | fields.y | fields.z | fields.w, to, index);
}
INLINE void store_uchar(const float4 value, const Target to, const int index) {
  store_char(value, to, index);
}

// Each step replaces these with the functions for its tensors' storage.
#ifndef load_input
INLINE float4 load_input(const Source from, const int index) { return ZERO; }
#endif
// For the input of a product, which may be an image.
#ifndef load_operand
INLINE float4 load_operand(Operand from, const int index) { return load_input(from, index); }
#endif
#ifndef load_one_input
INLINE float load_one_input(const Source from, const int index) { return 0.0f; }
#endif
#ifndef load_weights
INLINE float4 load_weights(const Source from, const int index) { return ZERO; }
#endif
#ifndef store_output
INLINE void store_output(const float4 value, const Target to, const int index) {}
#endif

INLINE float4 load_lanes(const Source from, const int4 at) {
  return float4(load_one_input(from, at.x), load_one_input(from, at.y), load_one_input(from, at.z),
                load_one_input(from, at.w));
}
INLINE int load_index(const Source from, const int index) { return INT(load_word(from, index)); }
INLINE int4 load_indices(const Source from, const int index) {
  return as_int4(load_float(from, index));
}

INLINE int slices_of(const int channels) { return (channels + 3) >> 2; }

// The channels of a slice, with the last in place of those past it. Here and elsewhere min and max
// get two vectors, since Oclgrind misreads a scalar beside one.
INLINE int4 channels_in(const int slice, const int channels) {
  return min(slice * 4 + LANES, int4(channels - 1));
}

// Replaces the lanes that lie past the last channel.
INLINE float4 pad_lanes(const float4 value, const int slice, const int channels,
                        const float padding) {
  return PICK(LESS(LANES, int4(channels - slice * 4)), value, float4(padding));
}

// DIVMOD gives the remainder and leaves the quotient. Unsigned division is the cheaper one.
#define DIVMOD(index, extent) divmod(ADDRESS(index), extent)
INLINE int divmod(POINTER(int) index, const int extent) {
  const int quotient = INT(UINT(POINTEE(index)) / UINT(extent));
  const int rest = POINTEE(index) - quotient * extent;
  POINTEE(index) = quotient;
  return rest;
}

// ---- What epilogues call, beside the loads, the stores and functions.cl ----

INLINE int slice_index(const int row, const int slice, const int channels) {
  return row * slices_of(channels) + slice;
}

// Adds what a run of axes gives to a broadcast operand's index: x rows lie within it, y is its
// extent, and z is its stride in the operand.
INLINE int broadcast_part(const int index, const int row, const int4 axes) {
  return index + INT(UINT(row) / UINT(axes.x) % UINT(axes.y)) * axes.z;
}

INLINE float4 splat(const float number) { return float4(number); }
INLINE float4 first_lane(const float4 value) { return value.xxxx; }
INLINE float4 pad_slice(const float4 value, const int slice, const int channels) {
  return pad_lanes(value, slice, channels, 0.0f);
}
// What storing as half and loading again would give.
INLINE float4 round_to_half(const float4 value) { return widen_halves(narrow_to_halves(value)); }
