//! Collections that grow with a program, and give an error when memory runs out.
//!
//! Each item also owns small allocations that cannot fail gently, such as a kernel's box. So a collection checks, as it
//! grows, that there is headroom for the next few items' too.

use std::{collections::HashMap, hash::Hash, hint::black_box};

use skudo_sku::{Result, fallible};

const ITEMS_BETWEEN_CHECKS: usize = 64;
/// The largest item, a launch of the longest region, owns less than this.
const BYTES_AN_ITEM: usize = 64 << 10;

pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    let capacity = list.capacity();
    fallible::reserve(list, 1)?;
    list.push(item);
    check_headroom(list.len(), list.capacity() != capacity)
}

pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = Vec::new();
    items.into_iter().try_for_each(|item| push(&mut list, item)).map(|()| list)
}

/// Makes room for one more entry.
pub fn reserve<K: Eq + Hash, V>(map: &mut HashMap<K, V>) -> Result<&mut HashMap<K, V>> {
    let capacity = map.capacity();
    map.try_reserve(1).map_err(|_| fallible::out_of_memory::<(K, V)>(map.len() + 1))?;
    if map.capacity() != capacity {
        check_headroom(map.len(), true)?;
    }
    Ok(map)
}

fn check_headroom(len: usize, has_grown: bool) -> Result<()> {
    if len >= ITEMS_BETWEEN_CHECKS && (has_grown || len.is_multiple_of(ITEMS_BETWEEN_CHECKS)) {
        black_box(fallible::with_capacity::<u8>(ITEMS_BETWEEN_CHECKS * BYTES_AN_ITEM)?);
    }
    Ok(())
}
