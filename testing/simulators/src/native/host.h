// What a kernel's macros mean on the host. It includes nothing, because compile time is most of the cost.

namespace simulated {

// As `Thread` in thread.rs.
struct Thread {
    unsigned index, block;
    void *(*access)(const Thread *, const void *address, unsigned bytes);
    char *(*shared)(const Thread *, unsigned line, unsigned bytes);
    void (*barrier)(const Thread *, unsigned line);
};

static const Thread *current;

// The host's copy of a buffer need not be as aligned as the device's address, which is checked.
template <class T> struct __attribute__((packed, may_alias)) Unaligned {
    T value;
};

static inline void barrier(unsigned line) {
    const Thread *self = current;
    self->barrier(self, line);
    current = self;
}

// Takes the value first, so that no other access comes between finding the place and writing to it.
template <class T> void store(const void *address, T value) {
    static_cast<Unaligned<T> *>(current->access(current, address, sizeof(T)))->value = value;
}

// As clang 17 compiles the builtin: it flushes a subnormal, and may be an ulp off either way.
static inline float bare_sqrt(float x) {
    if (__builtin_fabsf(x) < 0x1p-126f) return x * 0;
    float root = __builtin_sqrtf(x);
    bool is_finite = root - root == 0;
    return is_finite ? __builtin_bit_cast(float, __builtin_bit_cast(unsigned, root) + __builtin_bit_cast(unsigned, x) % 3 - 1) : root;
}

template <class T> T parameter_of(void (*)(T));

}  // namespace simulated

#define KERNEL(threads) static const unsigned simulated_threads = threads; static
#define __builtin_sqrtf simulated::bare_sqrt
#define HELPER static inline
#define SHARED(name, bytes) char *const name = simulated::current->shared(simulated::current, __LINE__, bytes)
#define THREAD (simulated::current->index)
#define BLOCK (simulated::current->block)
#define LOAD(T, address) \
    T(static_cast<simulated::Unaligned<T> *>(simulated::current->access(simulated::current, address, sizeof(T)))->value)
#define STORE(T, address, ...) simulated::store<T>(address, T{__VA_ARGS__})
// The counter tells entry.cpp whether there is a barrier.
#define BARRIER() ((void)__COUNTER__, simulated::barrier(__LINE__))
#define OPAQUE(x) __asm__("" : "+m"(x))
