// Follows host.h and a kernel's source. SIMULATED_KERNEL is the kernel's name.

namespace simulated {

typedef decltype(parameter_of(SIMULATED_KERNEL)) Parameter;

static void run(const Thread *thread, const void *argument) {
    current = thread;
    SIMULATED_KERNEL(static_cast<const Unaligned<Parameter> *>(argument)->value);
}

// As `Entry` in program.rs.
struct Entry {
    void (*run)(const Thread *, const void *);
    const char *name;
    unsigned threads, argument_bytes, barriers;
};

#define SIMULATED_QUOTE(name) #name
#define SIMULATED_TEXT(name) SIMULATED_QUOTE(name)

extern "C" const Entry simulated_entry = {
    run, SIMULATED_TEXT(SIMULATED_KERNEL), simulated_threads, sizeof(Parameter), __COUNTER__,
};

}  // namespace simulated
