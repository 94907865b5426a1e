use std::{env, fmt, num::NonZeroUsize, str::FromStr};

use skudo_sku::{Error, Result};

use crate::cores;

/// An instruction set that the kernels are compiled for. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// What every CPU of the architecture has: SSE2 on x86-64, and NEON on 64-bit Arm.
    Baseline,
    /// Arm's 128-bit vectors.
    Neon,
    /// x86-64-v3: AVX2 with FMA and F16C.
    Avx2,
    /// AVX-512, as on Ice Lake, Zen 4 and later.
    Avx512,
}

impl Isa {
    /// Every instruction set, narrowest first.
    pub const ALL: [Self; 4] = [Self::Baseline, Self::Neon, Self::Avx2, Self::Avx512];

    /// The name that `SKUDO_ISA` takes.
    pub const fn name(self) -> &'static str {
        ["baseline", "neon", "avx2", "avx512"][self as usize]
    }

    /// Whether this CPU can run it.
    pub fn is_available(self) -> bool {
        match self {
            Self::Baseline => true,
            Self::Neon => cfg!(target_arch = "aarch64"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => fearless_simd::Level::new().as_avx2().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => fearless_simd::Level::new().as_avx512().is_some(),
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Avx512 => false,
        }
    }

    /// The widest that is available and no wider than this.
    pub(crate) fn best_within(self) -> Self {
        Self::ALL.into_iter().rfind(|&isa| isa <= self && isa.is_available()).unwrap_or(Self::Baseline)
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Isa {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|isa| isa.name() == name);
        found.ok_or_else(|| skudo_sku::unknown_name("instruction set", name, Self::ALL))
    }
}

/// Limits on what a CPU device uses. The default is every core and the widest instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuOptions {
    /// The most threads that one run uses, counting the caller's. It never uses more than there are cores.
    pub threads: usize,
    /// The widest instruction set to use, if the CPU has it.
    pub max_isa: Isa,
}

impl Default for CpuOptions {
    fn default() -> Self {
        Self { threads: cores::count(), max_isa: Isa::Avx512 }
    }
}

impl CpuOptions {
    /// The default, changed by `SKUDO_THREADS` and `SKUDO_ISA` where they are set and not empty.
    pub fn from_env() -> Result<Self> {
        let default = Self::default();
        let threads = setting("SKUDO_THREADS", "a whole number from 1 up")?;
        let max_isa = setting("SKUDO_ISA", "baseline, avx2, avx512 or neon")?;
        Ok(Self {
            threads: threads.map_or(default.threads, NonZeroUsize::get),
            max_isa: max_isa.unwrap_or(default.max_isa),
        })
    }
}

fn setting<T: FromStr>(variable: &'static str, expected: &'static str) -> Result<Option<T>> {
    let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else { return Ok(None) };
    let value = value.to_string_lossy().into_owned();
    value.parse().map(Some).map_err(|_| Error::Setting { variable, value, expected })
}
