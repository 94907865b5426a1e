use super::results;

#[test]
fn threads_diverge_loop_and_meet_again() {
    let body = "mov.u32 %r0, 0; mov.u32 %r1, %index;
        setp.eq.u32 %p0, %index, 7; @%p0 ret;
    again: .pragma \"nounroll\";
        setp.ne.u32 %p0, %r1, 0; @!%p0 bra summed;
        add.u32 %r0, %r0, %r1; sub.u32 %r1, %r1, 1;
        bra again;
    summed:
        and.b32 %r1, %index, 1; setp.eq.u32 %p1, %r1, 0; @%p1 bra even;
        add.u32 %r0, %r0, 1000000; bra done;
    even:
        add.u32 %r0, %r0, 2000000;
    done:
        st.global.u32 [%mine], %r0; ret;";
    let expected = (0..150).map(|n| if n == 7 { 0 } else { n * (n + 1) / 2 + (2 - n % 2) * 1_000_000 });
    assert_eq!(results(body, 3, 50), expected.collect::<Vec<_>>());
}

#[test]
fn warps_see_each_others_stores_only_after_a_barrier() {
    let reverse = |barrier| {
        let body = format!(
            "mov.u32 %r0, tile; mad.lo.u32 %r1, %index, 4, %r0; st.shared.u32 [%r1], %index;
            {barrier}
            mad.lo.s32 %r1, %index, -4, %r0; ld.shared.u32 %r2, [%r1+252]; st.global.u32 [%mine], %r2;"
        );
        results(&body, 1, 64)
    };
    let reversed: Vec<_> = (0..64).rev().collect();
    assert_eq!(reverse("bar.sync 0;"), reversed);
    assert_ne!(reverse(""), reversed);
}
