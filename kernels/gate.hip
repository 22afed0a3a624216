// Holds a stream until the host has queued a whole batch, so that the device clock sees the work and not the
// pace of submission. If queueing ever waits for the device, the two would wait for each other for ever; so
// the gate gives up after a while, and says that it did.

struct GateArguments {
  volatile u32 *open;
  volatile u32 *gave_up;
  i64 milliseconds; // at the fastest clock
};

#ifdef HIPLAB_NVIDIA
#define GATE_CLOCK clock64 // the multiprocessor's, 1 to 2 GHz
#define TICKS_PER_MILLISECOND 2000000
#else
#define GATE_CLOCK wall_clock64 // 25 or 100 MHz; clock64 is unreliable on RDNA 3
#define TICKS_PER_MILLISECOND 100000
#endif

KERNEL hiplab_gate(ARGUMENTS GateArguments a) {
  if (threadIdx.x != 0)
    return;
  const i64 start = GATE_CLOCK();
  while (*a.open == 0) {
    if ((i64)GATE_CLOCK() - start > a.milliseconds * TICKS_PER_MILLISECOND) {
      *a.gave_up = 1;
      return;
    }
  }
}
