// One thread runs at a time, so a plain update is atomic.

namespace tenspect {
// While one lives, the check for races passes over what is accessed.
struct Atomically {
#ifdef TENSPECT_HOOK
    Atomically() { mark(1); }
    ~Atomically() { mark(0); }
    static void mark(int within)
    {
        asm volatile("" ::: "memory");
        tenspect_module.in_atomic = within;
        asm volatile("" ::: "memory");
    }
#endif
};
} // namespace tenspect

#define TENSPECT_ATOMIC_AS(name, updated)                                                          \
    template <class T> static TENSPECT_INLINE T name(T *address, std::common_type_t<T> value)      \
    {                                                                                              \
        tenspect::Atomically scope;                                                                \
        T old = *address;                                                                          \
        *address = updated;                                                                        \
        return old;                                                                                \
    }
#define TENSPECT_ATOMIC(name, updated)                                                             \
    TENSPECT_ATOMIC_AS(name, updated)                                                              \
    TENSPECT_ATOMIC_AS(name##_block, updated)                                                      \
    TENSPECT_ATOMIC_AS(name##_system, updated)

TENSPECT_ATOMIC(atomicAdd, old + value)
TENSPECT_ATOMIC(atomicSub, old - value)
TENSPECT_ATOMIC(atomicExch, value)
TENSPECT_ATOMIC(atomicMin, value < old ? value : old)
TENSPECT_ATOMIC(atomicMax, value > old ? value : old)
TENSPECT_ATOMIC(atomicAnd, old & value)
TENSPECT_ATOMIC(atomicOr, old | value)
TENSPECT_ATOMIC(atomicXor, old ^ value)
TENSPECT_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
TENSPECT_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
TENSPECT_ATOMIC_AS(unsafeAtomicAdd, old + value)
TENSPECT_ATOMIC_AS(safeAtomicAdd, old + value)
TENSPECT_ATOMIC_AS(atomicAddNoRet, old + value)

template <class T>
static TENSPECT_INLINE T atomicCAS(T *address, std::common_type_t<T> expected,
                                   std::common_type_t<T> value)
{
    tenspect::Atomically scope;
    T old = *address;
    if (old == expected)
        *address = value;
    return old;
}
