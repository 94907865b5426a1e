//! A program as a JSON array.

use std::fmt;

use serde::de::{Deserializer as _, Error as _, SeqAccess, Visitor};

use super::{Cause, IntOperationIr, IrError, error::Site, growth};

/// Reads a JSON array of operations, in UTF-8 with or without a byte-order mark.
///
/// Unlike serde's own, an error gives the position of the operation at fault.
///
/// ```
/// let text = br#"[{"BitwiseNot": {
///     "input": {"id": {"value": 0}, "shape": {"dims": [3]}, "status": "ReadOnly", "dtype": "I32"},
///     "out": {"id": {"value": 1}, "shape": {"dims": [3]}, "status": "NotInit", "dtype": "I32"}
/// }}]"#;
/// let program = skudo::ir::from_json(text)?;
/// assert_eq!(skudo::ir::from_json(skudo::ir::to_json(&program))?, program);
/// assert_eq!(skudo::ir::from_json(r#"[{"Sort": {}}]"#).unwrap_err().position(), Some(0));
/// # Ok::<(), skudo::ir::IrError>(())
/// ```
pub fn from_json(text: impl AsRef<[u8]>) -> Result<Vec<IntOperationIr>, IrError> {
    let text = text.as_ref();
    let mut reader = serde_json::Deserializer::from_slice(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text));
    let mut position = None;
    let read = reader.deserialize_seq(Program { position: &mut position });
    read.and_then(|program| reader.end().map(|()| program)).map_err(|error| {
        let cause = Cause::Json { message: error.to_string() };
        match position {
            Some(position) => Site { position, name: None }.refuse(cause),
            None => cause.into(),
        }
    })
}

/// Writes a JSON array of operations.
pub fn to_json(program: &[IntOperationIr]) -> String {
    serde_json::to_string(program).expect("operations hold no map, so JSON has a form for each")
}

struct Program<'a> {
    /// That of the operation being read.
    position: &'a mut Option<usize>,
}

impl<'de> Visitor<'de> for Program<'_> {
    type Value = Vec<IntOperationIr>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of IntOperationIr")
    }

    fn visit_seq<Items: SeqAccess<'de>>(self, mut items: Items) -> Result<Self::Value, Items::Error> {
        let mut program = Vec::new();
        *self.position = Some(0);
        while let Some(operation) = items.next_element()? {
            if let Err(error) = growth::push(&mut program, operation) {
                drop(program);
                return Err(Items::Error::custom(error));
            }
            *self.position = Some(program.len());
        }
        *self.position = None;
        Ok(program)
    }
}
