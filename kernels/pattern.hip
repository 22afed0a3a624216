// Writes and checks test data. src/backend/pattern.rs defines the data, and must agree with this.

enum PatternKind { REPEATED, NOISE, NUMBERS, BLOCK_NOISE, ROWS };

struct PatternArguments {
  u8 *data;
  u64 bytes;
  u64 offset;       // of data[0] within the pattern
  u64 *first_wrong; // lowered to the index of the first wrong byte, by the check
  u64 seed;         // or the word that is repeated
  u64 magnitude_mask;
  u64 width;
  u64 source_pitch;
  u64 destination_pitch;
  u32 kind;
  u32 data_type;
  u32 op;
  u32 first_rank;
  u32 ranks;
  u32 scale;
  u32 may_be_inexact;
  u32 unused;
};

#define POISON_WORD 0xa5a5a5a5a5a5a5a5ull

// SplitMix64's output function.
INLINE u64 mix(u64 seed, u64 rank, u64 index) {
  u64 z = seed + rank * 0xd1b54a32d192ed03ull + index * 0x9e3779b97f4a7c15ull;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
  z = (z ^ z >> 27) * 0x94d049bb133111ebull;
  return z ^ z >> 31;
}

INLINE u64 avoid_poison(u64 word) {
  const u64 low_bits = 0x7f7f7f7f7f7f7f7full, x = word ^ POISON_WORD;
  return word ^ ~(((x & low_bits) + low_bits) | x | low_bits) >> 7;
}

INLINE i64 number(const PatternArguments &a, u64 index) {
  i64 total = 0;
  for (u32 r = 0; r < a.ranks; r++) {
    const u64 bits = mix(a.seed, a.first_rank + r, index);
    const i64 magnitude = ((i64)(bits & a.magnitude_mask) + 1) * a.scale;
    const i64 x = bits >> 63 ? -magnitude : magnitude;
    total = r == 0                                  ? x
            : a.op == SUM || a.op == AVG            ? total + x
            : (a.op == MIN ? x < total : x > total) ? x
                                                    : total;
  }
  return total;
}

// The value is exact in the type, so narrowing a float only drops zeros.
INLINE u64 encode(i64 value, u32 data_type) {
  const u32 single = reinterpret<u32>((float)value);
  switch (data_type) {
  case F32:
    return single;
  case F64:
    return reinterpret<u64>((double)value);
  case I32:
    return (u32)value;
  case I64:
    return (u64)value;
  case F16:
    return value == 0 ? 0 : (single >> 16 & 0x8000) | (((single & 0x7fffffff) >> 13) - (112 << 10));
  default:
    return single >> 16;
  }
}

INLINE u64 word_of_rows(const PatternArguments &a, u64 index) {
  u64 word = 0;
  for (u32 k = 0; k < 8; k++) {
    const u64 row = (index * 8 + k) / a.destination_pitch, column = (index * 8 + k) % a.destination_pitch;
    const u64 from = row * a.source_pitch + column;
    const u64 source = column < a.width ? avoid_poison(mix(a.seed, 0, from / 8)) : POISON_WORD;
    word |= (source >> from % 8 * 8 & 255) << k * 8;
  }
  return word;
}

INLINE u64 pattern_word(const PatternArguments &a, u64 index) {
  if (a.kind == REPEATED)
    return a.seed;
  if (a.kind == ROWS)
    return word_of_rows(a, index);
  if (a.kind == NOISE)
    return avoid_poison(mix(a.seed, a.first_rank, index));
  if (a.kind == BLOCK_NOISE)
    return avoid_poison(mix(a.seed, 0, index / 64) ^ mix(0, 0, index % 64));
  const u32 lanes = a.data_type >= F16 ? 4 : a.data_type == F32 || a.data_type == I32 ? 2 : 1;
  u64 word = 0;
  for (u32 lane = 0; lane < lanes; lane++)
    word |= encode(number(a, index * lanes + lane), a.data_type) << lane * (64 / lanes);
  return word;
}

// Whether the element of a floating-point type that holds byte `at` was written, and rounds to the
// right number.
INLINE bool rounds_right(const PatternArguments &a, u64 at) {
  const u32 width = a.data_type == F64 ? 8 : a.data_type == F32 ? 4 : 2;
  u64 bits = 0;
  for (u32 k = 0; k < width; k++)
    bits |= (u64)a.data[at / width * width + k] << k * 8;
  const double value = a.data_type == F64   ? reinterpret<double>(bits)
                       : a.data_type == F32 ? reinterpret<float>((u32)bits)
                       : a.data_type == F16 ? Half::widen((u16)bits)
                                            : BrainFloat::widen((u16)bits);
  const double error = value - (double)number(a, (a.offset + at) / width);
  return bits != POISON_WORD >> (64 - 8 * width) && error > -0.5 && error < 0.5;
}

// The eight bytes from `position` on. A position a little before the pattern's start has wrapped around.
INLINE u64 pattern_bytes(const PatternArguments &a, u64 position) {
  const u64 low = pattern_word(a, position / 8), shift = position % 8 * 8;
  return shift == 0 ? low : low >> shift | pattern_word(a, (position + 8) / 8) << (64 - shift);
}

// Fills or checks the data by aligned words, since single bytes would take ten times as long over a host
// link.
template <bool CHECK> INLINE void visit(const PatternArguments &a) {
  const u64 skew = (u64)a.data % 8, stride = (u64)gridDim.x * BLOCK;
  for (u64 index = thread_index(); index * 8 < skew + a.bytes; index += stride) {
    const u64 at = index * 8 - skew, word = pattern_bytes(a, a.offset + at);
    if (index * 8 >= skew && at + 8 <= a.bytes) {
      u64 *whole = (u64 *)(a.data + at);
      if (!CHECK)
        *whole = word;
      if (!CHECK || *whole == word)
        continue;
    }
    for (u32 k = 0; k < 8; k++) {
      if (at + k >= a.bytes) // also before the start, where `at` has wrapped
        continue;
      const u8 byte = (u8)(word >> k * 8);
      if (!CHECK)
        a.data[at + k] = byte;
      else if (a.data[at + k] != byte && !(a.may_be_inexact && rounds_right(a, at + k))) {
        atomicMin(a.first_wrong, at + k);
        return;
      }
    }
  }
}

KERNEL hiplab_fill(ARGUMENTS PatternArguments a) { visit<false>(a); }
KERNEL hiplab_check(ARGUMENTS PatternArguments a) { visit<true>(a); }
