//! CUDA and HIP on a host's stream, and cases that have broken other libraries. These run on any driver.

mod common;

use std::thread;

use common::host::{Host, Outcome, flat_add};
use skudo::{BinaryKind::*, BinaryPlan, Device, DeviceKind, InPlace, Layout, Tensor, bf16};

fn on_each_stream(test: impl Fn(&Device, &Host) -> Outcome) -> Outcome {
    let _turn = Host::turn();
    let mut hosts = [DeviceKind::Cuda, DeviceKind::Hip].into_iter().filter_map(Host::new);
    hosts.try_for_each(|host| test(&host.device(), &host))
}

#[test]
fn more_rows_than_a_grid_is_tall() -> Outcome {
    on_each_stream(|device, _| {
        let values: Vec<_> = (0..262_144 * 64).map(|i| (i / 64) as f32).collect();
        let mut x = Tensor::from_slice(device, [262_144, 64], &values)?;
        let row = Tensor::from_slice(device, [1, 64], &std::array::from_fn::<_, 64, _>(|i| i as f32))?;
        BinaryPlan::select(device, Add, [x.layout(), row.layout(), x.layout()])?
            .run(InPlace, &row, &mut x)?;
        assert!(x.to_vec()?.iter().enumerate().all(|(i, &sum)| sum == (i / 64 + i % 64) as f32));
        Ok(())
    })
}

#[test]
fn a_view_that_starts_one_element_into_its_buffer() -> Outcome {
    fn check<T: skudo::Element + From<u8>>(device: &Device) -> Outcome {
        let x = Tensor::from_slice(device, [101], &(0..=100).map(T::from).collect::<Vec<_>>())?;
        let (mut y, layout) = (Tensor::zeros(device, [100])?, Layout::contiguous([100]));
        flat_add(device)?.run(x.strided(layout, 1)?, x.strided(layout, 0)?, &mut y)?;
        assert_eq!(y.to_vec()?, (0..100).map(|i| T::from(2 * i + 1)).collect::<Vec<_>>());
        Ok(())
    }
    on_each_stream(|device, _| check::<f32>(device).and(check::<bf16>(device)))
}

#[test]
fn a_row_broadcast_over_a_square_of_rank_four() -> Outcome {
    on_each_stream(|device, _| {
        for side in [64, 67] {
            let row = Tensor::from_slice(device, [1, 1, 1, side], &(0..side as i32).collect::<Vec<_>>())?;
            let mut x = Tensor::from_slice(device, [1, 1, side, side], &vec![1000; side * side])?;
            BinaryPlan::select(device, Sub, [row.layout(), x.layout(), x.layout()])?
                .run(&row, InPlace, &mut x)?;
            assert_eq!(x.to_vec()?, (0..side * side).map(|i| (i % side) as i32 - 1000).collect::<Vec<_>>());
        }
        Ok(())
    })
}

#[test]
fn a_tensor_may_be_dropped_while_its_work_is_queued() -> Outcome {
    on_each_stream(|device, _| {
        let (ones, mut sums) =
            (Tensor::from_slice(device, [5000], &[1; 5000])?, Tensor::zeros(device, [5000])?);
        flat_add::<i32>(device)?.run(&ones, &ones, &mut sums)?;
        drop(ones);
        let _may_reuse_the_memory = Tensor::<i32, 1>::zeros(device, [5000])?;
        assert_eq!(sums.to_vec()?, [2; 5000]);
        Ok(())
    })
}

#[test]
fn a_graph_outlives_its_plan_and_a_tensor_outlives_its_graph() -> Outcome {
    on_each_stream(|device, host| {
        let (plan, mut x) = (flat_add::<i32>(device)?, Tensor::from_slice(device, [3], &[1, 2, 3])?);
        let graph = host.capture(|| Ok(plan.run(InPlace, InPlace, &mut x)?))?;
        drop(plan);
        assert_eq!(x.to_vec()?, [1, 2, 3]);
        graph();
        graph();
        drop(graph);
        assert_eq!(x.to_vec()?, [4, 8, 12]);
        drop(x);
        Ok(device.synchronize()?)
    })
}

#[test]
fn what_a_graph_cannot_hold_is_refused_or_put_off_and_the_capture_survives() -> Outcome {
    on_each_stream(|device, host| {
        let (plan, mut x) = (flat_add::<i32>(device)?, Tensor::from_slice(device, [1], &[5])?);
        let other_host = Host::new(device.id().kind).ok_or("no second stream")?;
        let spares = [Tensor::<i32, 1>::zeros(device, [9])?, Tensor::zeros(&other_host.device(), [9])?];
        let graph = host.capture(|| {
            let unloaded = BinaryPlan::<u64, 1>::select(device, BitwiseXor, [Layout::contiguous([1]); 3]);
            let allocated = Tensor::<u8, 1>::zeros(device, [1]);
            for refused in
                [unloaded.map(drop), allocated.map(drop), x.to_vec().map(drop), device.synchronize()]
            {
                assert!(refused.unwrap_err().to_string().contains("being captured"));
            }
            drop(spares);
            Ok(plan.run(InPlace, InPlace, &mut x)?)
        })?;
        graph();
        assert_eq!(x.to_vec()?, [10]);
        Ok(())
    })
}

#[test]
fn any_thread_may_call() -> Outcome {
    on_each_stream(|device, _| {
        let plan = flat_add::<i64>(device)?;
        let work = |value: i64| {
            let mut x = Tensor::from_slice(device, [700], &[value; 700]).unwrap();
            plan.run(InPlace, InPlace, &mut x).unwrap();
            assert_eq!(x.to_vec().unwrap(), [2 * value; 700]);
        };
        thread::scope(|scope| (0..8).for_each(|value| drop(scope.spawn(move || work(value)))));
        Ok(())
    })
}

#[test]
fn tensors_from_another_device_or_stream_are_refused() -> Outcome {
    on_each_stream(|device, host| {
        let (plan, mut out) = (flat_add::<u8>(device)?, Tensor::zeros(device, [1])?);
        let message = |outcome: skudo::Result<()>| outcome.unwrap_err().to_string();
        assert!(
            message(plan.run(&[1], InPlace, &mut out)).contains(&format!("on {device}, but a is on cpu"))
        );
        assert!(
            message(flat_add(&Device::cpu())?.run(&out, &[1], &mut [0]))
                .contains(&format!("a is on {device}"))
        );
        let on_default_stream = Tensor::zeros(&Device::open(device.id())?, [1])?;
        assert!(message(plan.run(InPlace, &on_default_stream, &mut out)).contains("b belongs to another"));

        // Devices made from one stream share their tensors.
        flat_add(&host.device())?.run(InPlace, InPlace, &mut out)?;
        assert_eq!(out.to_vec()?, [0]);
        Ok(())
    })
}

#[test]
fn each_gpu_has_its_own_tensors() -> Outcome {
    on_each_stream(|first, _| {
        let name = format!("{}:1", first.id().kind);
        let Some(second) = common::present(&name, name.parse::<Device>()) else { return Ok(()) };
        let (mut x, mut y) =
            (Tensor::from_slice(first, [1], &[1.0])?, Tensor::from_slice(&second, [1], &[5.0])?);
        flat_add::<f32>(&second)?.run(InPlace, InPlace, &mut y)?;
        flat_add::<f32>(first)?.run(InPlace, InPlace, &mut x)?;
        assert!(
            flat_add(first)?
                .run(&y, InPlace, &mut x)
                .unwrap_err()
                .to_string()
                .contains(&format!("a is on {name}"))
        );
        assert_eq!([x.to_vec()?, y.to_vec()?], [[2.0], [10.0]]);
        Ok(())
    })
}
