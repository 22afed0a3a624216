// Copies. One vector for each thread and no loop: the hardware keeps enough loads in flight, and blocks start
// in address order, which is fastest for memory.

template <bool ACROSS = false> INLINE void copy_range(u8 *destination, const u8 *source, u64 bytes) {
  const Cut c = cut(destination, bytes);
  const u64 i = position<ACROSS>().thread;
  if (i < c.vectors) {
    const u32 skew = (u64)(source + c.head) & 15;
    const Vector *from = (const Vector *)(source + c.head - skew) + i;
    Vector *to = (Vector *)(destination + c.head) + i;
    if (skew == 0)
      store(to, load(from));
    else
      store(to, load_skewed(from, skew));
  }
  if (i < c.head)
    destination[i] = source[i];
  if (i < c.tail)
    destination[bytes - 1 - i] = source[bytes - 1 - i];
}

struct CopyArguments {
  u8 *destination;
  const u8 *source;
  u64 bytes;
};

KERNEL hiplab_copy(ARGUMENTS CopyArguments a) { copy_range(a.destination, a.source, a.bytes); }

struct SlowCopyArguments {
  CopyArguments copy;
  u32 steps;
  u32 zero; // the compiler does not know that, and so keeps the arithmetic
};

// Stands for an application's kernel: it computes for a while, and writes its result last.
KERNEL hiplab_slow_copy(ARGUMENTS SlowCopyArguments a) {
  u32 value = threadIdx.x;
  for (u32 step = 0; step < a.steps; step++)
    value = (value ^ value >> 13) * 1664525u + 1013904223u;
  copy_range(a.copy.destination, a.copy.source + (value & a.zero), a.copy.bytes);
}

struct PiecesArguments {
  u64 bytes;
  const u8 *source[MAX_RANKS];
  u8 *destination[MAX_RANKS];
};

// Row y of the grid copies piece y.
template <bool ACROSS> INLINE void copy_pieces(const PiecesArguments &a) {
  const u32 row = position<ACROSS>().row;
  copy_range<ACROSS>(a.destination[row], a.source[row], a.bytes);
}

KERNEL hiplab_copy_pieces(ARGUMENTS PiecesArguments a) { copy_pieces<false>(a); }
KERNEL hiplab_copy_pieces_across(ARGUMENTS PiecesArguments a) { copy_pieces<true>(a); }

struct FanOutArguments {
  u64 bytes;
  u32 copies;
  const u8 *source[MAX_RANKS];
  // Row y of the grid copies source y to the y-th run of `copies` destinations, which all lie equally
  // far from a vector boundary.
  u8 *destination[MAX_RANKS];
};

#if defined(HIPLAB_NVIDIA) && __CUDA_ARCH__ >= 900
// The cache gives up the line of a streaming load or store first.
INLINE Vector load_streaming(const Vector *at) {
  Vector v;
  asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.word[0]), "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3])
               : "l"(at));
  return v;
}

INLINE void store_streaming(Vector *at, Vector v) {
  asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(at), "r"(v.word[0]), "r"(v.word[1]),
               "r"(v.word[2]), "r"(v.word[3]));
}

// Reads that are scattered among many writes slow those writes. So the first blocks of each 6 MiB tile
// fetch the next 6 MiB of the sources, each as much as it writes, and the cache is told to keep them. That
// priority can outlast the kernel and slow cached work, until other traffic, such as our check, replaces
// them.
INLINE void prefetch_in_bursts(const FanOutArguments &a) {
  const u32 TILE_BLOCKS = 1536, LINE = 128, LINES_IN_A_BLOCK = BLOCK * sizeof(Vector) / LINE;
  const u32 own = blockIdx.y * gridDim.x + blockIdx.x, in_tile = own % TILE_BLOCKS;
  const u32 share = min(a.copies, BLOCK / LINES_IN_A_BLOCK), part = threadIdx.x / LINES_IN_A_BLOCK;
  if (part >= share || in_tile * share + part >= TILE_BLOCKS)
    return;
  const u32 block = own - in_tile + TILE_BLOCKS / share + in_tile * share + part;
  const u32 row = block / gridDim.x;
  const u64 at = ((u64)(block % gridDim.x) * LINES_IN_A_BLOCK + threadIdx.x % LINES_IN_A_BLOCK) * LINE;
  if (row < gridDim.y && at < a.bytes)
    asm volatile("prefetch.global.L2::evict_last [%0];" ::"l"(a.source[row] + at));
}
#else
// These hints were tuned on an H200, and a smaller cache would not hold the tiles.
INLINE Vector load_streaming(const Vector *at) { return load(at); }
INLINE void store_streaming(Vector *at, Vector v) { store(at, v); }
INLINE void prefetch_in_bursts(const FanOutArguments &) {}
#endif

KERNEL hiplab_fan_out(ARGUMENTS FanOutArguments a) {
  prefetch_in_bursts(a);
  const u8 *source = a.source[blockIdx.y];
  const u32 first = blockIdx.y * a.copies, end = first + a.copies;
  const Cut c = cut(a.destination[first], a.bytes);
  const u64 i = thread_index();
  if (i < c.vectors) {
    const u64 at = c.head + i * 16;
    const u32 skew = (u64)(source + c.head) & 15;
    const Vector *from = (const Vector *)(source + at - skew);
    const Vector value = skew == 0 ? load_streaming(from) : load_skewed(from, skew);
#pragma unroll 1
    for (u32 k = first; k < end; k++)
      store_streaming((Vector *)(a.destination[k] + at), value);
  }
  if (i < c.head + c.tail) {
    const u64 at = i < c.head ? i : c.vectors * 16 + i;
#pragma unroll 1
    for (u32 k = first; k < end; k++)
      a.destination[k][at] = source[at];
  }
}

struct RotateArguments {
  u64 bytes;
  u32 cycle_length;
  u32 is_aligned; // whether the length and every place are multiples of a vector
  u8 *place[MAX_RANKS];
};

template <typename Unit> INLINE void rotate_unit(const RotateArguments &a, u32 row, u64 i) {
  if (i >= a.bytes / sizeof(Unit))
    return;
  const u32 first = row * a.cycle_length, end = first + a.cycle_length;
  Unit carried = load((Unit *)a.place[first] + i);
  for (u32 k = end - 1; k > first; k--) {
    const Unit displaced = load((Unit *)a.place[k] + i);
    store((Unit *)a.place[k] + i, carried);
    carried = displaced;
  }
  store((Unit *)a.place[first] + i, carried);
}

// Row y of the grid has cycle y, in which each place gets the data of the next. One thread moves a
// unit all the way round, so nothing is overwritten before it has been read.
template <bool ACROSS> INLINE void rotate_cycles(const RotateArguments &a) {
  const Position own = position<ACROSS>();
  if (a.is_aligned)
    return rotate_unit<Vector>(a, own.row, own.thread);
  for (u32 k = 0; k < 8; k++)
    rotate_unit<u16>(a, own.row, (own.thread / BLOCK * 8 + k) * BLOCK + threadIdx.x);
}

KERNEL hiplab_rotate(ARGUMENTS RotateArguments a) { rotate_cycles<false>(a); }
KERNEL hiplab_rotate_across(ARGUMENTS RotateArguments a) { rotate_cycles<true>(a); }
