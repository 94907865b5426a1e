//! Files that people mistake for ours, and what to do about each.

use std::path::Path;

const PICKLE: &str = "it is a pickle, which only Python can load; save its tensors with numpy.save or \
                      safetensors.torch.save_file";
const ARCHIVE: &str = "it is a zip archive, as numpy.savez and torch.save write; save its tensors with \
                       numpy.save or safetensors.torch.save_file";

/// Why a file with this extension cannot be read, if the extension is a known one.
pub fn by_name(operand: &str) -> Option<&'static str> {
    operand.split(':').find_map(|part| match Path::new(part).extension()?.to_str()? {
        "npz" => Some(ARCHIVE),
        "pt" | "pth" | "ckpt" | "pkl" | "pickle" => Some(PICKLE),
        _ => None,
    })
}

/// What a file that failed to parse really is, if its first bytes tell.
pub fn by_contents(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [b'P', b'K', 3, 4, ..] => Some(ARCHIVE),
        // The length of a safetensors header can start in the same way.
        [0x80, 2..=5, ..] if bytes.get(8) != Some(&b'{') => Some(PICKLE),
        _ if bytes.starts_with(b"version https://git-lfs") => {
            Some("it is a Git LFS pointer; fetch the file itself with `git lfs pull`")
        }
        _ => None,
    }
}
