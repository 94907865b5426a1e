//! Choosing one of a file's tensors by name.

use anyhow::{Result, bail};

/// The most tensors that an error lists.
const LISTED: usize = 8;
/// Comparing two names takes the product of their lengths.
const LONGEST_COMPARED: usize = 256;

/// The name that was asked for, or the only one. An error suggests the nearest.
pub fn choose<'a>(mut names: Vec<&'a str>, wanted: Option<&'a str>) -> Result<&'a str> {
    names.sort_unstable();
    let more = if names.len() > LISTED { ", ..." } else { "" };
    let listed = format!("{}{more}", names[..names.len().min(LISTED)].join(", "));
    match (wanted, &names[..]) {
        (_, []) => bail!("it holds no tensor"),
        (None, &[name]) => Ok(name),
        (None, _) => bail!("it holds {} tensors, so choose one as FILE:NAME, from {listed}", names.len()),
        (Some(name), _) if names.contains(&name) => Ok(name),
        (Some(name), _) => match nearest(&names, name) {
            Some(nearest) => bail!("it has no tensor `{name}`; did you mean `{nearest}`?"),
            None => bail!("it has no tensor `{name}`, only {listed}"),
        },
    }
}

/// The name that takes the fewest edits, if that leaves at least half of it as it was typed.
fn nearest<'a>(names: &[&'a str], typed: &str) -> Option<&'a str> {
    let short = names.iter().filter(|name| name.len().max(typed.len()) <= LONGEST_COMPARED);
    let (edits, name) = short.map(|&name| (strsim::osa_distance(name, typed), name)).min()?;
    (2 * edits <= name.len()).then_some(name)
}
