//! Lists of CPUs, as `taskset -c` and sysfs write them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Error;

/// The size of the set that the system call for affinity takes.
const MAX_CPUS: usize = 1024;

/// Some CPUs, in a chosen order and each once, written as `0-15,32-47`. There is at least one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CpuList(Vec<usize>);

impl CpuList {
    /// The list of `cpus` in rising order, unless there are none.
    pub(crate) fn sorted(cpus: impl IntoIterator<Item = usize>) -> Option<Self> {
        let cpus = std::collections::BTreeSet::from_iter(cpus);
        (!cpus.is_empty()).then(|| Self(Vec::from_iter(cpus)))
    }

    /// The numbers of the CPUs.
    pub fn as_slice(&self) -> &[usize] {
        &self.0
    }
}

impl FromStr for CpuList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |text: &str| text.trim().parse().ok().filter(|&cpu: &usize| cpu < MAX_CPUS);
        let mut cpus = Vec::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = number(first).zip(number(last)).filter(|(first, last)| first <= last);
            let (first, last) = range.ok_or_else(|| {
                Error::invalid("expected CPUs from 0 to 1023, and rising ranges, such as 0-15,32")
            })?;
            for cpu in first..=last {
                if cpus.contains(&cpu) {
                    return Err(Error::invalid(format!("CPU {cpu} is in the list twice")));
                }
                cpus.push(cpu);
            }
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self.0.chunk_by(|a, b| a + 1 == *b).map(|range| match range {
            [first, .., last] => format!("{first}-{last}"),
            _ => range[0].to_string(),
        });
        f.write_str(&Vec::from_iter(ranges).join(","))
    }
}

impl TryFrom<String> for CpuList {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<CpuList> for String {
    fn from(cpus: CpuList) -> Self {
        cpus.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_keeps_its_order_and_a_bad_one_is_refused() {
        let cpus: CpuList = "32-34, 7,0-1\n".parse().unwrap();
        assert_eq!(cpus.as_slice(), [32, 33, 34, 7, 0, 1]);
        assert_eq!(cpus.to_string(), "32-34,7,0-1");
        for bad in ["", "1,", "3-1", "-1", "0-1024", "0-99999999999999999999", "0-3,2", "all"] {
            assert!(bad.parse::<CpuList>().is_err(), "{bad}");
        }
    }
}
