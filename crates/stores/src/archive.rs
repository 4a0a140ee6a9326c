//! An object that is a tar archive of files with random content.

use objload_core::{Piece, Upload};

use crate::payload::Content;

const BLOCK: u64 = 512;
static END: [u8; 2 * BLOCK as usize] = [0; _];
const SMALLEST_MEMBER: u64 = 128 * 1024;
const MAX_MEMBERS: u64 = 1000;

pub(crate) struct Archive<'a> {
    content: &'a Content,
    headers: Vec<tar::Header>,
    /// From one header to the next.
    stride: u64,
    members_end: u64,
}

impl<'a> Archive<'a> {
    /// The smallest size from `size` on that an archive can have.
    pub(crate) fn fit(size: u64) -> u64 {
        size.next_multiple_of(BLOCK).max(4 * BLOCK)
    }

    pub(crate) fn new(content: &'a Content, size: u64) -> Self {
        let members_end = Self::fit(size) - END.len() as u64;
        let stride = members_end.div_ceil(MAX_MEMBERS).next_multiple_of(BLOCK).max(SMALLEST_MEMBER);
        let header = |index: u64| {
            let (mut header, name) = (tar::Header::new_gnu(), format!("{index:04}.bin"));
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(tar::EntryType::Regular);
            header.set_mode(0o644);
            header.set_uid(0);
            header.set_gid(0);
            header.set_size(stride.min(members_end - index * stride) - BLOCK);
            header.set_cksum();
            header
        };
        let headers = (0..members_end.div_ceil(stride)).map(header).collect();
        Self { content, headers, stride, members_end }
    }
}

impl Upload for Archive<'_> {
    fn length(&self) -> u64 {
        self.members_end + END.len() as u64
    }

    fn piece(&self, offset: u64) -> Piece<'_> {
        let (member, within) = ((offset / self.stride) as usize, offset % self.stride);
        let bytes = match offset.checked_sub(self.members_end) {
            Some(past) => &END[past as usize..],
            None if within < BLOCK => &self.headers[member].as_bytes()[within as usize..],
            None => {
                return self
                    .content
                    .piece(offset, (self.stride - within).min(self.members_end - offset));
            }
        };
        Piece { bytes, file: None }
    }
}
