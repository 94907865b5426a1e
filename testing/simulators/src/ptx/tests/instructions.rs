use super::{results, run};
use crate::ptx::float16::{narrow, widen};

#[test]
fn instructions_give_their_known_answers() {
    for case in include_str!("known_answers.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#'))
    {
        let (statements, answer) = case.split_once(" => ").unwrap();
        let (register, bits) = answer.split_once(' ').unwrap();
        let store = match register {
            "%p0" => "selp.b32 %r0, 1, 0, %p0; st.global.b32 [%mine], %r0;",
            "%h0" => "st.global.b16 [%mine], %h0;",
            "%r0" => "st.global.b32 [%mine], %r0;",
            _ => "st.global.b64 [%mine], %d0;",
        };
        assert_eq!(format!("{:x}", results(&format!("{statements}; {store}"), 1, 1)[0]), bits, "{case}");
    }
}

#[test]
fn every_half_round_trips_and_every_tie_goes_to_even() {
    for half in 0..0x7bff {
        assert_eq!(narrow(-widen(half)), half | 0x8000);
        let tie = widen(half).midpoint(widen(half + 1));
        assert_eq!([tie.next_down(), tie, tie.next_up()].map(narrow), [half, half + half % 2, half + 1]);
    }
}

#[test]
fn wide_global_accesses_are_counted_for_each_thread() {
    let body = "and.b32 %r0, %index, 1; setp.eq.u32 %p0, %r0, 0;
        @%p0 st.global.v4.u32 [%mine], {1, 0, 2, 0};
        @%p0 ld.global.v2.u64 {%d0, %d1}, [%mine];
        @%p0 st.global.u64 [%mine], %d1;
        st.shared.v2.u64 [tile], {%d0, %d1};";
    assert_eq!(run(body, 1, 40).unwrap(), (vec![2; 40], 40));
}

#[test]
fn registers_and_shared_memory_start_as_junk_in_every_block() {
    let register = results("st.global.u64 [%mine], %d3; mov.u64 %d3, 0;", 2, 64);
    let shared =
        results("ld.shared.u64 %d0, [tile]; st.global.u64 [%mine], %d0; st.shared.u64 [tile], 0;", 2, 1);
    assert!(!register.contains(&0) && !shared.contains(&0));
}
