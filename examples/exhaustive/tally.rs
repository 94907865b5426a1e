use std::fmt::Display;

use skudo::KernelSku;

/// How far a SKU's results lay from the reference.
#[derive(Default)]
pub struct Tally {
    pub checked: u64,
    pub inexact: u64,
    /// In ulps, among the results that are within their bound.
    pub worst: u64,
    pub mismatches: u64,
    pub first_mismatch: Option<String>,
}

impl Tally {
    pub const HEADER: &str = "| Op | Dtype | Checked | Not correctly rounded | Worst, in ulps | Bound |\n\
                              |---|---|--:|--:|--:|--:|";

    #[inline]
    pub fn record(&mut self, verdict: Result<u64, impl Display>) {
        self.checked += 1;
        match verdict {
            Ok(0) => {}
            Ok(steps) => (self.inexact, self.worst) = (self.inexact + 1, self.worst.max(steps)),
            Err(mismatch) => {
                self.mismatches += 1;
                self.first_mismatch.get_or_insert_with(|| mismatch.to_string());
            }
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            checked: self.checked + other.checked,
            inexact: self.inexact + other.inexact,
            worst: self.worst.max(other.worst),
            mismatches: self.mismatches + other.mismatches,
            first_mismatch: self.first_mismatch.or(other.first_mismatch),
        }
    }

    pub fn row(&self, sku: &KernelSku) -> String {
        let worst = match &self.first_mismatch {
            Some(first) => format!("**{} out of bounds**, such as: {first}", self.mismatches),
            None => self.worst.to_string(),
        };
        let (checked, inexact) = (self.checked, self.inexact + self.mismatches);
        let to = if sku.category == skudo::OpCategory::Cast {
            format!(" to {}", sku.dtype.output)
        } else {
            String::new()
        };
        format!(
            "| {}{to} | {} | {checked} | {inexact} | {worst} | {} |",
            sku.name, sku.dtype.input, sku.max_ulp
        )
    }
}
