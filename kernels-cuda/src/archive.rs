//! Every kernel's images, each compressed alone so that a plan unpacks only its own.
//!
//! The layout is little-endian u32s: the count of targets, the targets, and then a start and an end for each
//! target of each kernel. The images follow. The same build writes and reads it, so it has no version.

use std::collections::HashMap;

use skudo_ops::gpu::Shape;
use skudo_sku::SkuIndex;

/// The target that stands for PTX. The others are SM versions, such as 90.
pub const PTX: u32 = 0;

/// Precompiled kernels.
#[derive(Clone, Copy, Debug)]
pub struct Archive(pub &'static [u8]);

impl Archive {
    /// Packs compressed images: for each SKU, for each shape, for each target.
    pub(crate) fn pack(targets: &[u32], images: &[Vec<u8>]) -> Vec<u8> {
        let mut header = [&[targets.len() as u32], targets].concat();
        let (mut body, mut known) = (Vec::new(), HashMap::new());
        let header_bytes = 4 * (header.len() + 2 * images.len());
        for image in images {
            let start = *known.entry(image).or_insert_with(|| {
                body.extend_from_slice(image);
                header_bytes + body.len() - image.len()
            });
            header.extend([start as u32, (start + image.len()) as u32]);
        }
        [bytemuck::cast_slice(&header), &body[..]].concat()
    }

    pub(crate) fn compress(image: &[u8]) -> Vec<u8> {
        // Build scripts are not optimised, so higher levels cost more time than the bytes are worth.
        miniz_oxide::deflate::compress_to_vec(image, 2)
    }

    /// A kernel's text.
    pub fn ptx(self, sku: SkuIndex, shape: Shape) -> String {
        String::from_utf8_lossy(&self.image(sku, shape, 0)).into_owned()
    }

    /// The newest cubin that runs on this SM version: one of the same generation, and no later.
    pub fn cubin(self, sku: SkuIndex, shape: Shape, sm: u32) -> Option<Vec<u8>> {
        let runs =
            |&slot: &usize| self.word(1 + slot) as u32 / 10 == sm / 10 && self.word(1 + slot) as u32 <= sm;
        let slot = (1..self.word(0)).filter(runs).max_by_key(|&slot| self.word(1 + slot))?;
        Some(self.image(sku, shape, slot))
    }

    fn image(self, sku: SkuIndex, shape: Shape, slot: usize) -> Vec<u8> {
        let targets = self.word(0);
        let entry = 1 + targets + 2 * ((sku * Shape::ALL.len() + shape as usize) * targets + slot);
        let compressed = &self.0[self.word(entry)..self.word(entry + 1)];
        miniz_oxide::inflate::decompress_to_vec(compressed).expect("the build script wrote this")
    }

    fn word(self, index: usize) -> usize {
        bytemuck::pod_read_unaligned::<u32>(&self.0[4 * index..][..4]) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_gets_the_newest_cubin_of_its_own_generation_or_none() {
        let targets = [PTX, 86, 80, 90];
        let image = |shape: Shape, target: u32| format!("{shape} for {target}").into_bytes();
        let images = Shape::ALL.map(|shape| targets.map(|target| Archive::compress(&image(shape, target))));
        let archive = Archive(Archive::pack(&targets, images.as_flattened()).leak());
        assert_eq!(archive.ptx(0, Shape::Tiles), "transposed for 0");
        for (sm, target) in
            [(75, None), (80, Some(80)), (86, Some(86)), (89, Some(86)), (90, Some(90)), (100, None)]
        {
            assert_eq!(archive.cubin(0, Shape::Rows, sm), target.map(|target| image(Shape::Rows, target)));
        }
    }
}
