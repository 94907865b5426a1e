//! Every kernel's images, each compressed alone so that a plan unpacks only its own.
//!
//! It starts with little-endian u32s, a start and an end for each entry. The first entry names the targets. Then
//! each kernel has one for its source, and one for each target. The same build writes and reads it, so it has no
//! version.

use std::collections::HashMap;

use crate::renumber;

/// Precompiled kernels, in the order of the op table.
#[derive(Clone, Copy, Debug)]
pub struct Archive(pub &'static [u8]);

impl Archive {
    /// Packs compressed images: for each kernel, the source and then each target's.
    pub(crate) fn pack(targets: &[&str], images: &[Vec<u8>]) -> Vec<u8> {
        let names = targets.join(" ").into_bytes();
        let (mut header, mut body, mut known) = (Vec::new(), Vec::new(), HashMap::new());
        let header_bytes = 8 * (1 + images.len());
        for entry in [&names].into_iter().chain(images) {
            let start = *known.entry(entry).or_insert_with(|| {
                body.extend_from_slice(entry);
                header_bytes + body.len() - entry.len()
            });
            header.extend([start as u32, (start + entry.len()) as u32]);
        }
        [bytemuck::cast_slice(&header), &body[..]].concat()
    }

    pub(crate) fn compress_source(text: &str) -> Vec<u8> {
        Self::compress(&renumber::to_relative(text))
    }

    pub(crate) fn compress(image: &[u8]) -> Vec<u8> {
        // Build scripts are not optimised, so higher levels cost more time than the bytes are worth.
        miniz_oxide::deflate::compress_to_vec(image, 4)
    }

    /// The architectures that have binaries.
    pub fn targets(self) -> impl Iterator<Item = &'static str> {
        str::from_utf8(self.entry(0)).unwrap_or_default().split_whitespace()
    }

    /// A kernel's text.
    pub(crate) fn source(self, kernel: usize) -> String {
        renumber::to_absolute(&self.image(kernel, 0))
    }

    /// A kernel's machine code, if this is one of the [`targets`](Self::targets).
    pub(crate) fn binary(self, kernel: usize, target: &str) -> Option<Vec<u8>> {
        Some(self.image(kernel, 1 + self.targets().position(|known| known == target)?))
    }

    fn image(self, kernel: usize, slot: usize) -> Vec<u8> {
        let compressed = self.entry(1 + kernel * (1 + self.targets().count()) + slot);
        miniz_oxide::inflate::decompress_to_vec(compressed).expect("the build script wrote this")
    }

    fn entry(self, index: usize) -> &'static [u8] {
        let [start, end] = bytemuck::pod_read_unaligned::<[u32; 2]>(&self.0[8 * index..][..8]);
        &self.0[start as usize..end as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_image_comes_back_under_its_own_name() {
        let image = |kernel: usize, kind: &str| format!("{kernel}, {kind}").into_bytes();
        let images = [0, 1, 2]
            .map(|kernel| ["text", "old", "new"].map(|kind| Archive::compress(&image(kernel, kind))));
        let archive = Archive(Archive::pack(&["old", "new"], images.as_flattened()).leak());
        assert_eq!(archive.source(1), "1, text");
        assert_eq!(archive.binary(2, "new"), Some(image(2, "new")));
        assert_eq!(archive.binary(0, "other"), None);
    }
}
