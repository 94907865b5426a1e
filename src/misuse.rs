//! Safe code cannot alias an output or outlive a buffer.
//!
//! A `compile_fail` test passes on any error, even a typo. So each has a twin that differs by the one
//! mistake, and must run.

macro_rules! program {
    ($attributes:expr, $body:expr) => {
        concat!(
            "```", $attributes, "\n",
            "use skudo::*;
            let (device, flat) = (Device::cpu(), Layout::contiguous([1]));
            let add = BinaryPlan::<u8, 1>::select(&device, BinaryKind::Add, [Layout::scalar(), Layout::scalar(), flat])?;
            let (mut x, mut y) = (vec![1u8], vec![2u8]);
            let (mut s, mut t) = (Tensor::<u8, 1>::zeros(&device, [1])?, Tensor::<u8, 1>::zeros(&device, [1])?);\n",
            $body, "\nOk::<(), Error>(())\n```"
        )
    };
}

macro_rules! rejected {
    ($($name:ident, $code:ident: $before:literal [$wrong:literal, not $right:literal] $after:literal;)*) => {$(
        #[doc = program!(concat!("compile_fail,", stringify!($code)), concat!($before, $wrong, $after))]
        #[doc = program!("", concat!($before, $right, $after))]
        fn $name() {}
    )*};
}

rejected! {
    a_slice_as_operand_and_output, E0502: "add.run(&" ["x", not "y"] ", 1, &mut x)?;";
    a_tensor_as_operand_and_output, E0502: "add.run(1, " ["s", not "t"] ".view(), s.view_mut())?;";
    a_strided_view_of_the_output, E0502: "add.run(" ["s", not "t"] ".strided(flat, 0)?, 1, s.strided_mut(flat, 0)?)?;";
    an_untyped_view_of_the_output, E0502:
        "let (mut s, t) = (DynTensor::from(s), DynTensor::from(t)); add.untyped().run(" ["s", not "t"]
        ".view(), 1, s.view_mut())?;";
    untyped_bytes_as_operand_and_output, E0502:
        "let a = DynTensorRef::strided(&" ["x", not "y"] ", DType::U8, flat.into(), 0)?;
        add.untyped().run(a, 1, DynTensorMut::strided(&mut x, DType::U8, flat.into(), 0)?)?;";
    reading_through_the_output_view, E0502:
        "let (mut out, other) = (s.view_mut(), t.view_mut()); add.run(" ["out", not "other"] ".view(), 1, out.view_mut())?;";
    two_outputs_over_one_buffer, E0499:
        "let first = TensorMut::new(&mut x, [1])?; add.run(1, 1, &mut " ["x", not "y"] ")?; add.run(1, 1, first)?;";
    a_region_that_reads_an_output, E0502:
        "let region = ElementwiseRegion::of(UnaryKind::BitwiseNot, DType::U8)?;
        RegionPlan::select(&device, &region, [flat], [flat])?.run(&" ["s", not "t"] ", &mut s)?;";
    a_batch_whose_members_share_an_output, E0499:
        "let batch = BatchPlan::select(&device, &ElementwiseRegion::of(UnaryKind::BitwiseNot, DType::U8)?)?;
        batch.run([(InPlaceOf(0), &mut s), (InPlaceOf(0), &mut " ["s", not "t"] ")])?;";
    cloning_an_output, E0599: "let _ = s." ["view_mut", not "view"] "().clone();";
    using_a_view_after_splitting_it, E0382:
        "let (whole, other) = (s.view_mut(), t.view_mut()); let _parts = whole.split_at(0, 1)?;
        add.run(1, 1, " ["whole", not "other"] ")?;";
    writing_through_a_shared_view, E0277: "add.run(1, 1, s." ["view", not "view_mut"] "())?;";
    a_view_that_outlives_its_vector, E0505: "let a = TensorRef::new(&x, [1])?; drop(" ["x", not "y"] "); add.run(a, 1, &mut s)?;";
    a_view_that_outlives_its_tensor, E0505: "let out = s.view_mut(); drop(" ["s", not "t"] "); add.run(1, 1, out)?;";
    an_untyped_view_that_outlives_its_tensor, E0505:
        "let a = DynTensorRef::from(s.view()); drop(" ["s", not "t"] "); let _ = a.dtype();";
    growing_a_vector_under_a_view, E0502: "let a = TensorRef::new(&x, [1])?; " ["x", not "y"] ".push(5); add.run(a, 1, &mut s)?;";
    an_uninitialised_output_that_outlives_its_vector, E0505:
        "x.clear(); let out = Output::uninit(x.spare_capacity_mut(), flat, 0)?; drop(" ["x", not "y"] "); add.run(1, 1, out)?;";
    a_thread_that_may_outlive_a_tensor, E0597:
        "let a = " ["(&s)", not "Box::leak(Box::new(s))"] ".view(); std::thread::spawn(move || drop(a));";
}
