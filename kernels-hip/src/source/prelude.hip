typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef float f32;
typedef double f64;
typedef u32 u32x2 __attribute__((vector_size(8)));
typedef u32 u32x4 __attribute__((vector_size(16)));
typedef u64 u64x2 __attribute__((vector_size(16)));
template <int WORDS> struct Argument { u64 words[WORDS]; };
#define AS(T, x) __builtin_bit_cast(T, x)

// All that is particular to the GPU. To compile a kernel for anything else, define these first.
#ifdef __HIP__
#pragma clang fp contract(off)
#define KERNEL(threads) extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads)))
#define HELPER static inline __attribute__((device, always_inline))
#define SHARED(name, bytes) __attribute__((shared, aligned(16))) char name[bytes]
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BLOCK __builtin_amdgcn_workgroup_id_x()
#define LOAD(T, address) (*(const T *)(address))
#define STORE(T, address, ...) (*(T *)(address) = T{__VA_ARGS__})
#define BARRIER() (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#define OPAQUE(x) __asm__("" : "+v"(x))
// Saying which memory an address is in gets the faster instructions.
#define GLOBAL(address) ((char *)(__attribute__((address_space(1))) char *)(address))
#else
#define GLOBAL(address) ((char *)(address))
#endif

// A conversion need not keep a NaN's sign, which copysign needs.
HELPER f32 from_f16(u16 x) { return AS(f32, AS(u32, f32(AS(_Float16, x))) | u32(x >> 15) << 31); }
HELPER f32 from_bf16(u16 x) { return AS(f32, u32(x) << 16); }
// The compiler must not merge this rounding into the operation before it.
HELPER u16 to_f16(f32 x) { OPAQUE(x); return AS(u16, _Float16(x)); }
HELPER u16 to_bf16(f32 x) { return x != x ? 0x7fff : (AS(u32, x) + 0x7fff + (AS(u32, x) >> 16 & 1)) >> 16; }

HELPER u32 unsigned_dot4(u32 a, u32 b, u32 sum) {
#if defined(__HIP__) && __has_builtin(__builtin_amdgcn_udot4)
    return __builtin_amdgcn_udot4(a, b, sum, false);
#else
    return sum + u8(a) * u8(b) + u8(a >> 8) * u8(b >> 8) + u8(a >> 16) * u8(b >> 16) + (a >> 24) * (b >> 24);
#endif
}
// Only the unsigned instruction is on every recent GPU. So signed bytes are raised by 128, and what that adds is taken off.
template <class A, class B> HELPER u32 dot4(u32 a, u32 b, u32 sum) {
    const u32 a_bias = A(-1) < 0 ? 0x80808080 : 0, b_bias = B(-1) < 0 ? 0x80808080 : 0;
    const u32 by_a = b_bias ? unsigned_dot4(a ^ a_bias, b_bias, 0) : 0;
    const u32 by_b = a_bias ? unsigned_dot4(a_bias, b ^ b_bias, 0) - (b_bias ? 4 << 14 : 0) : 0;
    return unsigned_dot4(a ^ a_bias, b ^ b_bias, sum) - by_a - by_b;
}

#if __clang_major__ >= 18
HELPER f32 sqrt_f32(f32 x) { return __builtin_sqrtf(x); }
#else
// Here the builtin is the bare instruction, which flushes subnormals and may be an ulp off. Tuckerman's test finds the
// rounded root: the one whose products with its two neighbours lie on either side of x.
HELPER f32 sqrt_f32(f32 x) {
    bool tiny = x < 0x1p-80f;
    f32 square = tiny ? x * 0x1p64f : x, root = __builtin_sqrtf(square);
    f32 below = AS(f32, AS(u32, root) - 1), above = AS(f32, AS(u32, root) + 1);
    root = __builtin_fmaf(root, above, -square) < 0 ? above : __builtin_fmaf(root, below, -square) >= 0 ? below : root;
    return tiny ? root * 0x1p-32f : root;
}
#endif
