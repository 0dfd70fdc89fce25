// Indices, barriers and shared memory, and the loop that runs a block's threads.

extern "C" {
__attribute__((visibility("default"))) SimtModule tenspect_module;
}

// Their addresses are never taken, so the compiler keeps them in registers.
static uint3 threadIdx, blockIdx;
static dim3 blockDim, gridDim;
static constexpr int warpSize = TENSPECT_WARP_SIZE;

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

// A last parameter that takes the place of the call.
#define TENSPECT_HERE tenspect::Place place = tenspect::Place()

namespace tenspect {

struct Place {
    const char *file;
    int line;
    explicit Place(const char *file = __builtin_FILE(), int line = __builtin_LINE())
        : file(file), line(line) {}
};

// Set for a thread that has waited: others have taken over the rest of its loop.
static bool has_waited;

static unsigned current_thread()
{
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

static TENSPECT_INLINE const SimtExchange *synchronize(SimtWaitKind kind, const char *function, Place place,
                                               unsigned long long mask, unsigned long long value)
{
    unsigned x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
    unsigned thread = current_thread();
    tenspect_module.waits[thread] = {kind, thread, {function, place.file, place.line}, mask, value};
    tenspect_module.wait(thread);
    threadIdx.x = x, threadIdx.y = y, threadIdx.z = z;
    has_waited = true;
    return &tenspect_module.exchange;
}

[[noreturn]] static void fail(const char *what, Place place)
{
    if (tenspect_module.fail)
        tenspect_module.fail(what, {"", place.file, place.line});
    abort();
}

alignas(4096) static unsigned char arena[SIMT_ARENA_BYTES];

static unsigned char *add_array(const char *name, unsigned long size, Place place)
{
    SimtModule &module = tenspect_module;
    unsigned long room = (size + 255) / 256 * 256 + 2 * SIMT_BAND_BYTES;
    if (module.array_count == SIMT_MOST_ARRAYS || room > sizeof arena - module.arena_used)
        fail("declared more __shared__ memory than any GPU has", place);
    SimtArray &array = module.arrays[module.array_count++];
    array = {name, arena + module.arena_used + SIMT_BAND_BYTES, size};
    module.arena_used += room;
    if (module.array_added)
        module.array_added(&array);
    return array.start;
}

static unsigned char *const dynamic_start = add_array("", SIMT_MOST_DYNAMIC_BYTES, Place());

// What the rewritten declarations call.
template <class T> T &static_shared(const char *name, TENSPECT_HERE)
{
    return *reinterpret_cast<T *>(add_array(name, sizeof(T), place));
}

template <class T> T &dynamic_shared(const char *)
{
    return *reinterpret_cast<T *>(dynamic_start);
}

template <auto kernel, class... T>
static TENSPECT_INLINE void run_threads(unsigned first, T... args)
{
    const SimtModule &module = tenspect_module;
    const unsigned width = module.block[0], height = module.block[1], depth = module.block[2];
    gridDim.x = module.grid[0], gridDim.y = module.grid[1], gridDim.z = module.grid[2];
    blockDim.x = width, blockDim.y = height, blockDim.z = depth;
    blockIdx.x = module.block_index[0];
    blockIdx.y = module.block_index[1];
    blockIdx.z = module.block_index[2];
    has_waited = false;
    unsigned x = first % width, y = first / width % height;
    for (unsigned z = first / width / height; z < depth; z++, y = 0) {
        for (; y < height; y++, x = 0) {
            for (; x < width; x++) {
                threadIdx.x = x, threadIdx.y = y, threadIdx.z = z;
                kernel(args...);
                if (has_waited)
                    return;
            }
        }
    }
}

template <class T> static TENSPECT_INLINE T argument(const void *bytes)
{
    alignas(T) unsigned char aligned[sizeof(T)];
    memcpy(aligned, bytes, sizeof(T));
    return *reinterpret_cast<T *>(aligned);
}

template <auto kernel, class... T, size_t... I>
static TENSPECT_INLINE void unpack(unsigned first, std::index_sequence<I...>)
{
    run_threads<kernel>(first, argument<T>(tenspect_module.args[I])...);
}

template <auto kernel, class... T> static void run(unsigned first)
{
    unpack<kernel, T...>(first, std::index_sequence_for<T...>());
}

template <auto kernel, class... T> static bool publish(void (*)(T...))
{
    tenspect_module.run = run<kernel, T...>;
    tenspect_module.current_thread = current_thread;
    tenspect_module.arena = arena;
    return true;
}

} // namespace tenspect

static TENSPECT_INLINE void __syncthreads(TENSPECT_HERE)
{
    tenspect::synchronize(SIMT_BARRIER, "__syncthreads", place, 0, 0);
}

static TENSPECT_INLINE int __syncthreads_count(int predicate, TENSPECT_HERE)
{
    return tenspect::synchronize(SIMT_BARRIER, "__syncthreads_count", place, 0, predicate != 0)->count;
}

static TENSPECT_INLINE int __syncthreads_or(int predicate, TENSPECT_HERE)
{
    return tenspect::synchronize(SIMT_BARRIER, "__syncthreads_or", place, 0, predicate != 0)->count > 0;
}

static TENSPECT_INLINE int __syncthreads_and(int predicate, TENSPECT_HERE)
{
    return tenspect::synchronize(SIMT_BARRIER, "__syncthreads_and", place, 0, predicate == 0)->count == 0;
}

// One thread runs at a time, so memory is always in order.
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

[[noreturn]] static inline void __trap(TENSPECT_HERE)
{
    tenspect::fail("called __trap()", place);
}

#ifndef NDEBUG
// <assert.h> may be included again, so it is the function behind the macro that is replaced.
#define __assert_fail tenspect_assert_fail
extern "C" __attribute__((noreturn)) inline void
tenspect_assert_fail(const char *condition, const char *file, unsigned line, const char *) noexcept
{
    char text[512];
    snprintf(text, sizeof text, "failed the assertion '%s'", condition);
    tenspect::fail(text, tenspect::Place(file, line));
}
#endif
