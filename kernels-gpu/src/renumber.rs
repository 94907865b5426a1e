//! Makes printed kernels compress several times better.
//!
//! Their lanes repeat the same instructions, but under fresh names such as `%r120` and `v121`. Counted from the
//! highest number that its letter has had so far, each lane's names are the same.

/// No byte of UTF-8 is this. An i32 follows it.
const MARK: u8 = 0xff;
const MOST_DIGITS: usize = 6;

pub fn to_relative(text: &str) -> Vec<u8> {
    let (text, mut coded, mut highest, mut at) =
        (text.as_bytes(), Vec::with_capacity(text.len() * 2), [0; 256], 0);
    while at < text.len() {
        let letter = text[at];
        coded.push(letter);
        at += 1;
        let (start, mut number) = (at, 0i32);
        // A leading zero could not be restored, so it ends the number before it starts.
        while letter > b'9'
            && at < text.len()
            && at - start < MOST_DIGITS
            && matches!((text[at], number), (b'1'..=b'9', _) | (b'0', 1..))
        {
            number = 10 * number + i32::from(text[at] - b'0');
            at += 1;
        }
        if at > start {
            let highest = &mut highest[usize::from(letter)];
            coded.push(MARK);
            coded.extend_from_slice(&(number - *highest).to_le_bytes());
            *highest = number.max(*highest);
        }
    }
    coded
}

pub fn to_absolute(mut coded: &[u8]) -> String {
    let (mut text, mut highest) = (Vec::new(), [0; 256]);
    loop {
        coded = match *coded {
            [letter, MARK, a, b, c, d, ref rest @ ..] => {
                let highest = &mut highest[usize::from(letter)];
                let number = *highest + i32::from_le_bytes([a, b, c, d]);
                *highest = number.max(*highest);
                text.push(letter);
                text.extend_from_slice(number.to_string().as_bytes());
                rest
            }
            [byte, ref rest @ ..] => {
                text.push(byte);
                rest
            }
            [] => return String::from_utf8_lossy(&text).into_owned(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_unchanged() {
        for text in ["", "7", "%r10,%r9,%r0;v007 0f3F800000 x123456789012 u32<<5 é12", "a1b2a1"] {
            assert_eq!(to_absolute(&to_relative(text)), text);
        }
    }

    #[test]
    fn lanes_become_alike() {
        let coded = to_relative("v1;v2=v1;v3=v2;v4=v3;");
        let lanes: Vec<_> = coded.split(|&byte| byte == b';').collect();
        assert!(lanes[1] == lanes[2] && lanes[2] == lanes[3]);
    }
}
