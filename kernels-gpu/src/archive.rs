//! Every kernel's images, compressed in small parts so that a plan unpacks little besides its own.
//!
//! Kernels are mostly made of the same lines, so a source is kept as numbers in one list of distinct lines. Sources of
//! about one length tend to be alike, so they are compressed together, in *bundles*.
//!
//! The archive starts with little-endian u32s, a start and an end for each entry. The first entry names the targets,
//! and the second is the list of lines. Then each kernel has one that locates its source, and one for each target. The
//! bundles come last. The same build writes and reads it, so it has no version.

use std::{collections::HashMap, fmt, mem, sync::OnceLock};

use crate::renumber;

/// The entries before the first kernel's.
const PREAMBLE: usize = 2;
/// Bytes in a line's number.
const NUMBER_BYTES: usize = 3;
/// A bundle ends once it has this many bytes.
const BUNDLE_BYTES: usize = 128 << 10;

/// Precompiled kernels, in the order of the op table.
pub struct Archive {
    bytes: &'static [u8],
    lines: OnceLock<Vec<Box<[u8]>>>,
}

/// One kernel, ready to be packed.
#[derive(Clone, Default)]
pub(crate) struct Images {
    source: Vec<u8>,
    binaries: Vec<Vec<u8>>,
}

impl Images {
    pub fn new(source: &str, binaries: &[Vec<u8>]) -> Self {
        Self {
            source: renumber::to_relative(source),
            binaries: binaries.iter().map(|image| compress(image)).collect(),
        }
    }
}

impl Archive {
    /// The archive that [`precompile`](crate::precompile()) wrote. Holding one runs nothing: a backend's
    /// constructor is where its maker vouches for the bytes.
    pub const fn new(bytes: &'static [u8]) -> Self {
        Self { bytes, lines: OnceLock::new() }
    }

    pub(crate) fn pack<'a>(targets: &[&str], kernels: impl Iterator<Item = &'a Images>) -> Vec<u8> {
        let (mut lines, mut numbers, mut entries) = (Vec::new(), HashMap::new(), vec![Vec::new(); PREAMBLE]);
        let mut sources = Vec::new();
        for Images { source, binaries } in kernels {
            let mut coded = Vec::new();
            for line in source.split(|&byte| byte == b'\n') {
                let number = numbers.entry(line).or_insert_with(|| {
                    lines.push(line);
                    lines.len() - 1
                });
                coded.extend_from_slice(&number.to_le_bytes()[..NUMBER_BYTES]);
            }
            sources.push((entries.len(), coded));
            entries.push(Vec::new());
            entries
                .extend((0..targets.len()).map(|target| binaries.get(target).cloned().unwrap_or_default()));
        }
        sources.sort_by_key(|(_, coded)| coded.len());
        let mut bundle = Vec::new();
        for (place, (entry, coded)) in (1..).zip(&sources) {
            let location =
                [entries.len(), bundle.len(), bundle.len() + coded.len()].map(|number| number as u32);
            entries[*entry] = bytemuck::bytes_of(&location).to_vec();
            bundle.extend_from_slice(coded);
            if bundle.len() >= BUNDLE_BYTES || place == sources.len() {
                entries.push(compress(&mem::take(&mut bundle)));
            }
        }
        assert!(lines.len() >> (8 * NUMBER_BYTES) == 0, "every line has a number of its own");
        (entries[0], entries[1]) = (targets.join(" ").into_bytes(), compress(&lines.join(&b'\n')));

        let (mut header, mut body, mut known) = (Vec::new(), Vec::new(), HashMap::new());
        for entry in &entries {
            let start = *known.entry(entry).or_insert_with(|| {
                body.extend_from_slice(entry);
                8 * entries.len() + body.len() - entry.len()
            });
            header.extend([start as u32, (start + entry.len()) as u32]);
        }
        [bytemuck::cast_slice(&header), &body[..]].concat()
    }

    /// The architectures that have binaries.
    pub fn targets(&self) -> impl Iterator<Item = &'static str> + use<> {
        str::from_utf8(self.entry(0)).unwrap_or_default().split_whitespace()
    }

    /// A kernel's text.
    pub(crate) fn source(&self, kernel: usize) -> String {
        let lines =
            self.lines.get_or_init(|| self.unpack(1).split(|&byte| byte == b'\n').map(Box::from).collect());
        let line = |&[low, middle, high]: &[u8; NUMBER_BYTES]| {
            &*lines[u32::from_le_bytes([low, middle, high, 0]) as usize]
        };
        let [bundle, start, end] =
            bytemuck::pod_read_unaligned::<[u32; 3]>(self.entry(self.first_entry(kernel)))
                .map(|number| number as usize);
        let text: Vec<_> = self.unpack(bundle)[start..end].as_chunks().0.iter().map(line).collect();
        renumber::to_absolute(&text.join(&b'\n'))
    }

    /// A kernel's machine code, if this is one of the [`targets`](Self::targets).
    pub(crate) fn binary(&self, kernel: usize, target: &str) -> Option<Vec<u8>> {
        Some(self.unpack(self.first_entry(kernel) + 1 + self.targets().position(|known| known == target)?))
    }

    fn first_entry(&self, kernel: usize) -> usize {
        PREAMBLE + kernel * (1 + self.targets().count())
    }

    fn unpack(&self, entry: usize) -> Vec<u8> {
        miniz_oxide::inflate::decompress_to_vec(self.entry(entry)).expect("the build script wrote this")
    }

    fn entry(&self, index: usize) -> &'static [u8] {
        let [start, end] = bytemuck::pod_read_unaligned::<[u32; 2]>(&self.bytes[8 * index..][..8]);
        &self.bytes[start as usize..end as usize]
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Archive({} bytes)", self.bytes.len())
    }
}

fn compress(image: &[u8]) -> Vec<u8> {
    // Build scripts are not optimised, so higher levels cost more time than the bytes are worth.
    miniz_oxide::deflate::compress_to_vec(image, 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_image_comes_back_under_its_own_name() {
        let source = |kernel: usize| format!("shared\nv10=v{kernel}\n\nshared\n");
        let binary = |kernel: usize, target: &str| format!("{kernel}, {target}").into_bytes();
        let [first, last] = [0, 2]
            .map(|kernel| Images::new(&source(kernel), &["old", "new"].map(|target| binary(kernel, target))));
        let archive =
            Archive::new(Archive::pack(&["old", "new"], [first, Images::default(), last].iter()).leak());
        assert_eq!([0, 2].map(|kernel| archive.source(kernel)), [0, 2].map(source));
        assert_eq!(archive.binary(2, "new"), Some(binary(2, "new")));
        assert_eq!(archive.binary(0, "other"), None);
    }
}
