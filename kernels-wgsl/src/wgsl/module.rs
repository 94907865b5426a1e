//! Completes a printed kernel with what only a run knows: how its operands are bound.
//!
//! The parameters are bound first. All other bindings are writable, because a dispatch may not both read a buffer
//! through a read-only binding and write it.

use std::fmt::Write;

use skudo_kernels_gpu::schedule::{Bindings, Item};

use super::library;

/// The whole module for a kernel, given the text that the toolchain printed.
pub fn complete(kernel: &str, bindings: &Bindings) -> String {
    let mut module = library::for_kernel(kernel);
    for (binding, item) in bindings.items.iter().enumerate() {
        let item = match item {
            Item::Vector => "vec4<u32>",
            Item::Word => "u32",
            Item::AtomicWord => "atomic<u32>",
        };
        let number = binding + 1;
        let _ = writeln!(
            module,
            "@group(0) @binding({number}) var<storage, read_write> memory_{binding}: array<{item}>;"
        );
    }
    for (operand, place) in bindings.operands.iter().enumerate() {
        let [load_word, store_word, store_bits, load_vector, store_vector] = accesses(
            operand,
            place.map(|place| (format!("memory_{}", place.binding), bindings.items[place.binding])),
        );
        let whole = place.is_some_and(|place| place.is_whole);
        let _ = write!(
            module,
            "const whole_{operand} = {whole};\n\
             fn load_word_{operand}(at: u32) -> u32 {{ return {load_word}; }}\n\
             fn store_word_{operand}(at: u32, word: u32) {{ {store_word} }}\n\
             fn store_bits_{operand}(at: u32, mask: u32, bits: u32) {{ {store_bits} }}\n\
             fn load_vector_{operand}(at: u32) -> vec4<u32> {{ return {load_vector}; }}\n\
             fn store_vector_{operand}(at: u32, words: vec4<u32>) {{ {store_vector} }}\n"
        );
    }
    module + "\n" + kernel
}

/// The bodies of an operand's five functions. One that the kernel will not reach with this binding does nothing.
fn accesses(operand: usize, bound: Option<(String, Item)>) -> [String; 5] {
    let none = String::new;
    let Some((memory, item)) = bound else { return ["0u".into(), none(), none(), "vec4(0u)".into(), none()] };
    let loads = [0, 1, 2, 3].map(|word| format!("load_word_{operand}(4u * at + {word}u)"));
    let stores = [0, 1, 2, 3].map(|word| format!("store_word_{operand}(4u * at + {word}u, words[{word}]);"));
    let (load_vector, store_vector) = (format!("vec4({})", loads.join(", ")), stores.join(" "));
    match item {
        Item::Vector => {
            ["0u".into(), none(), none(), format!("{memory}[at]"), format!("{memory}[at] = words;")]
        }
        Item::Word => {
            [format!("{memory}[at]"), format!("{memory}[at] = word;"), none(), load_vector, store_vector]
        }
        Item::AtomicWord => [
            format!("atomicLoad(&{memory}[at])"),
            format!("atomicStore(&{memory}[at], word);"),
            // Another thread may be writing the word's other bytes, or nobody may.
            format!("atomicAnd(&{memory}[at], ~mask); atomicOr(&{memory}[at], bits);"),
            load_vector,
            store_vector,
        ],
    }
}
