//! Turns what users give into dtypes, devices and elements, or into an error that says what would do.

use std::{hint::black_box, str::FromStr};

use crate::{DType, DefaultFloatMode, DeviceId, DeviceKind, Error, Result, Scalar, encode, unknown_name};

impl Scalar {
    /// This number as the bits of one element. A float dtype rounds it once, to nearest even. Any
    /// other dtype must hold it exactly.
    pub fn to_bits(self, dtype: DType) -> Result<u64> {
        let _mode = DefaultFloatMode::enter();
        black_box(encode(self, dtype)).ok_or(Error::ScalarDoesNotFit { scalar: self, dtype })
    }
}

/// Reads `7`, `-1e-5`, `-inf`, `nan`, `true` and `false`. Whole numbers are kept exactly.
impl FromStr for Scalar {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The standard parser multiplies floats.
        let _mode = DefaultFloatMode::enter();
        match (text.parse::<bool>(), text.parse::<i128>(), text.parse::<f64>()) {
            (Ok(truth), ..) => Ok(truth.into()),
            (_, Ok(0), _) if text.starts_with('-') => Ok(Self::Float(-0.0)),
            (_, Ok(whole), _) => Ok(Self::Int(whole)),
            (.., Ok(float)) => Ok(Self::Float(float)),
            _ => Err(unknown_name("number", text, ["7", "-1e-5", "inf", "nan", "true"])),
        }
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|dtype| dtype.name() == name);
        found.ok_or_else(|| unknown_name("dtype", name, Self::ALL))
    }
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, ordinal) = text.split_once(':').unwrap_or((text, "0"));
        match (DeviceKind::ALL.into_iter().find(|kind| kind.name() == name), ordinal.parse()) {
            (Some(kind), Ok(ordinal)) => Ok(Self { kind, ordinal }),
            _ => Err(unknown_name("device", text, ["cpu", "cuda", "hip", "wgpu", "cuda:1"])),
        }
    }
}

/// Checks a device's ordinal, given how many devices its driver has or why it cannot say.
pub fn check_ordinal(device: DeviceId, count: Result<u16, String>) -> Result<()> {
    let reason = match count {
        Ok(count) if device.ordinal < count => return Ok(()),
        Ok(1) => "the driver has 1 GPU, numbered 0".to_owned(),
        Ok(count) => format!("the driver has {count} GPUs, numbered from 0"),
        Err(reason) => reason,
    };
    Err(Error::NoDevice { device, reason })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(scalar: impl Into<Scalar>, dtype: DType) -> Scalar {
        Scalar::from_bits(scalar.into().to_bits(dtype).unwrap(), dtype)
    }

    #[test]
    fn a_number_is_rounded_to_16_bits_once() {
        let step = 2f64.powi(-10);
        assert_eq!(round(1.0 + step / 2.0 + 2f64.powi(-40), DType::F16), Scalar::Float(1.0 + step));
        assert_eq!(round(1.0 + step * 1.5 - 2f64.powi(-40), DType::F16), Scalar::Float(1.0 + step));
        assert_eq!(round(1.0 + step / 2.0, DType::F16), Scalar::Float(1.0));
        assert_eq!(round(16_842_753, DType::BF16), Scalar::Float(16_908_288.0));
        assert_eq!(round(-1e300, DType::BF16), Scalar::Float(f64::NEG_INFINITY));
        assert_eq!(round(1e-300, DType::BF16), Scalar::Float(0.0));
    }

    #[test]
    fn an_integer_dtype_takes_exactly_the_numbers_that_it_holds() {
        for dtype in DType::ALL {
            let Some((min, max)) = dtype.int_range() else { continue };
            for fits in [min, max] {
                assert_eq!(round(Scalar::Int(fits), dtype), Scalar::Int(fits));
            }
            let floats = [0.5, f64::NAN, f64::INFINITY, (max + 1) as f64].map(Scalar::Float);
            for unfit in floats.into_iter().chain([min - 1, max + 1].map(Scalar::Int)) {
                assert!(unfit.to_bits(dtype).is_err(), "{unfit} as {dtype}");
            }
        }
    }

    #[test]
    fn text_keeps_large_integers_and_the_sign_of_zero() {
        assert_eq!("18446744073709551615".parse::<Scalar>().unwrap(), u64::MAX.into());
        assert_eq!("-0".parse::<Scalar>().unwrap().to_bits(DType::F32).unwrap(), 1 << 31);
    }
}
