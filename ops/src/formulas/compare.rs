use skudo_graph::primitives::Lanes;

#[inline(always)]
pub fn eq<V: Lanes>(a: V, b: V) -> V::Mask {
    a.eq(b)
}

#[inline(always)]
pub fn ne<V: Lanes>(a: V, b: V) -> V::Mask {
    a.ne(b)
}

#[inline(always)]
pub fn gt<V: Lanes>(a: V, b: V) -> V::Mask {
    a.gt(b)
}

#[inline(always)]
pub fn ge<V: Lanes>(a: V, b: V) -> V::Mask {
    a.ge(b)
}

#[inline(always)]
pub fn lt<V: Lanes>(a: V, b: V) -> V::Mask {
    a.lt(b)
}

#[inline(always)]
pub fn le<V: Lanes>(a: V, b: V) -> V::Mask {
    a.le(b)
}
