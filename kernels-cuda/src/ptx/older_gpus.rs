//! Kernels are printed for sm_80. This spells out what older GPUs lack: rounding two f32s to 16 bits, and `dp4a`.

const PACKED_FROM_SM: u32 = 80;
const DOT_FROM_SM: u32 = 61;
pub const TARGET: &str = ".target sm_80";
pub const TEMPORARIES: &str = ".reg .b16 %half<2>;\n.reg .b32 %sum<2>;\n.reg .pred %nan;\n";

/// The module, as a GPU of this SM version can run it.
pub fn for_gpu(module: String, sm: u32) -> String {
    if sm >= PACKED_FROM_SM {
        return module;
    }
    let lower = |line: &str| match line {
        TARGET => format!(".target sm_{}\n", if sm < DOT_FROM_SM { 50 } else { DOT_FROM_SM }),
        "{" => format!("{{\n{TEMPORARIES}"),
        _ => rounding(line)
            .or_else(|| dot_product(line).filter(|_| sm < DOT_FROM_SM))
            .unwrap_or_else(|| format!("{line}\n")),
    };
    module.lines().map(lower).collect()
}

fn rounding(line: &str) -> Option<String> {
    let (dtype, operands) = line.strip_prefix("cvt.rn.")?.strip_suffix(';')?.split_once("x2.f32 ")?;
    let (pair, (high, low)) =
        operands.split_once(',').and_then(|(pair, rest)| Some((pair, rest.split_once(',')?)))?;
    let round = |half: usize, single: &str| match dtype {
        "f16" => format!("cvt.rn.f16.f32 %half{half},{single};\n"),
        // Adding just under a half, and the last bit that is kept, rounds to nearest even.
        _ => format!(
            "mov.f32 %sum0,{single};\nsetp.neu.f32 %nan,%sum0,%sum0;\nbfe.u32 %sum1,%sum0,16,1;\n\
             add.u32 %sum0,%sum0,32767;\nadd.u32 %sum0,%sum0,%sum1;\nshr.u32 %sum0,%sum0,16;\n\
             selp.b32 %sum0,32767,%sum0,%nan;\ncvt.u16.u32 %half{half},%sum0;\n"
        ),
    };
    Some(format!("{}{}mov.b32 {pair},{{%half0,%half1}};\n", round(0, low), round(1, high)))
}

fn dot_product(line: &str) -> Option<String> {
    let words: Vec<_> = line.strip_prefix("dp4a.")?.split(['.', ' ', ',', ';']).collect();
    let [a_type, b_type, result, a, b, sum, _] = words[..] else { return None };
    let term = |bit: u32| {
        let addend = if bit == 0 { sum } else { result };
        format!(
            "bfe.{a_type} %sum0,{a},{bit},8;\nbfe.{b_type} %sum1,{b},{bit},8;\nmad.lo.u32 {result},%sum0,%sum1,{addend};\n"
        )
    };
    Some([0, 8, 16, 24].map(term).concat())
}
