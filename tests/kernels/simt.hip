// Kernels for the tests of HIP on the host. Tests find the lines of faults by their comments.
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

__global__ void sum_assuming_32(const float *x, float *y)
{
    float value = x[threadIdx.x];
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down(value, distance);
    if (threadIdx.x % warpSize == 0)
        atomicAdd(y, value);
}

// Each value of `what` is another thing to do or to get wrong.
enum What {
    COPY,
    EARLY_RETURN,
    TWO_BARRIERS,
    MASK_OF_32,
    LANE_AT_BARRIER,
    PAST_TENSOR,
    PAST_SHARED,
    DYNAMIC,
    UNSET_SHARED,
    PAST_PRIVATE,
    WILD,
    ASSERTION,
    DIVERGENT_VOTE,
    BLOCK_VOTES,
    HALF_MASKS,
    ATOMIC_PAST_TENSOR,
    SPIN,
    UNUSED_READ,
    RACE,
    DEVICE_ONLY,
    MISALIGNED,
    INTRINSICS,
};

extern __shared__ float dynamic[];

__global__ void act(const float *x, float *y, int what)
{
    __shared__ float tile[64], other[2][32];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    float own[4] = {}, value = x[i];
    switch (what) {
    case EARLY_RETURN:
        if (i == 70)
            return;
        __syncthreads(); // early
        break;
    case TWO_BARRIERS:
        if (t < 16)
            __syncthreads();
        else
            __syncthreads(); // second
        break;
    case MASK_OF_32:
        value = __shfl_sync(0xffffffff, value, t);
        break;
    case LANE_AT_BARRIER:
        if (t != 3)
            __syncwarp();
        __syncthreads();
        break;
    case PAST_TENSOR:
        y[i + 1] = value; // past tensor
        break;
    case PAST_SHARED:
        (&tile[0])[t + 1] = value; // past shared
        break;
    case DYNAMIC:
        dynamic[t] = value;
        __syncthreads();
        value = dynamic[63 - t];
        break;
    case UNSET_SHARED:
        if (blockIdx.x == 0)
            other[t / 32][t % 32] = 0;
        value += other[t / 32][t % 32];
        break;
    case PAST_PRIVATE:
        value += own[t % 5]; // past private
        break;
    case WILD:
        value = *(volatile float *)(size_t)(what + 6); // wild
        break;
    case ASSERTION:
        assert(i != 100);
        break;
    case DIVERGENT_VOTE:
        value = 0;
        if (t % 4 == 0)
            value = __popcll(__ballot(1));
        value += 100 * __popcll(__activemask());
        break;
    case BLOCK_VOTES:
        value = __syncthreads_count(t < 5);
        value += 10 * __syncthreads_and(t != 9);
        value += 100 * __syncthreads_or(t == 9);
        break;
    case HALF_MASKS:
        if (t % 2 == 0)
            value = __reduce_add_sync(0x5555555555555555, 1);
        else
            value = __reduce_max_sync(0xaaaaaaaaaaaaaaaa, t);
        break;
    case ATOMIC_PAST_TENSOR:
        atomicAdd(y - 1, 1.0f); // atomic
        break;
    case SPIN:
        while (*(volatile const float *)x == value)
            continue;
        break;
    case UNUSED_READ:
        own[0] = *(volatile const float *)(x + i + 1); // unused read
        break;
    case RACE:
        if (t == 0)
            tile[0] = 1; // racing write
        value = tile[0]; // racing read
        break;
    case DEVICE_ONLY:
#if __CUDA_ARCH__ >= 530 || defined(__HIP_DEVICE_COMPILE__)
        value = 7;
#endif
        break;
    case MISALIGNED: {
        float2 pair = *(const float2 *)(x + t % 2); // misaligned
        value = pair.x * pair.y;
        break;
    }
    case INTRINSICS: {
        __half2 pair = __lowhigh2highlow(__halves2half2(__uint2half_rn(3), __short2half_rn(-5)));
        value = float(__hmul_rn(__low2half2(pair).y, __high2half2(pair).x)) == -15 &&
                __funnelshift_l(0x80000000, 1, 33) == 3 && __funnelshift_r(2, 1, 1) == 0x80000001 &&
                __dp4a(0xff01u, 0x0203u, 1u) == 514 && norm3df(2, 3, 6) == 7 &&
                __builtin_nontemporal_load(x) == __ldcv(x);
        break;
    }
    }
    y[i] = value;
}

struct Point {
    int x, y;
};
template <class A, class B> struct Both {
    A a;
    B b;
};

// The ways in which shared memory is declared.
template <class T> __global__ void declarations(T *y)
{
    static __shared__ T a[2], b;
    __shared__ __align__(16) volatile int c[(1 << 1) > 1 ? 2 : 3];
    alignas(16) __shared__ Both<int, Point> d;
    __shared__ union {
        int whole, same;
    } e;
    __shared__ T *f;
    extern __shared__ T g[][2];
    HIP_DYNAMIC_SHARED(char, h)
    const char *text = "__shared__ int a; <<<";
    a[1] = 1, b = 2, c[1] = 3, d.b.y = 4, e.whole = 5, f = a, g[1][1] = 6;
    auto read = [] { return b; };
    T all[] = {a[1], read(), T(c[1]), T(d.b.y), T(e.same), f[1], ((T *)h)[3], T(sizeof a + strlen(text))};
    memcpy(y, all, sizeof all);
}

inline void launch_from_the_host(float *y)
{
    declarations<float><<<dim3(1), 1, 16>>>(y);
    declarations<float><<<sizeof(">>>"), sizeof(Both<int, Both<int, Both<int, int>>>)>>>(y);
}

__global__ void narrow(const float *x, __half *half, hip_bfloat16 *brain, float *back)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    half[i] = __float2half(x[i]);
    brain[i] = hip_bfloat16(x[i]);
    back[i] = float(half[i] * half[i]) + float(brain[i]);
}
