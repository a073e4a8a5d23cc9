//! A cache on disk, private to its user and shared by their processes.
//!
//! An entry is a file that ends in a checksum and appears by a rename. Whatever goes wrong is a miss.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use once_cell::sync::Lazy;

use crate::config::{CacheFolder, settings};
use crate::os;

/// Entries are spread over this many folders, each trimmed by itself, so that a store lists few files.
const SHARDS: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(blake3::Hash);

impl Key {
    /// `parts` is everything that the entry depends on.
    pub fn new<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&part.len().to_le_bytes()).update(part);
        }
        Key(hasher.finalize())
    }
}

pub struct Cache {
    folder: PathBuf,
    capacity: u64,
}

/// The user's cache, unless it is turned off or cannot be trusted.
pub fn user_cache() -> Option<&'static Cache> {
    static CACHE: Lazy<Option<Cache>> = Lazy::new(|| {
        let folder = match &settings().cache {
            CacheFolder::Off => return None,
            CacheFolder::At(folder) => std::path::absolute(folder).ok()?,
            CacheFolder::Default => os::user_cache_folder()?.join("weftcl"),
        };
        Cache::open(folder, settings().cache_bytes)
    });
    CACHE.as_ref()
}

impl Cache {
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn open(folder: PathBuf, capacity: u64) -> Option<Cache> {
        os::private_folders().create(&folder).ok()?;
        os::is_private(&os::open_folder(&folder).ok()?).then_some(Cache { folder, capacity })
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok().filter(os::is_private)?;
        let metadata = file.metadata().ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(blake3::OUT_LEN)?);
        if blake3::keyed_hash(key.0.as_bytes(), &bytes) != *checksum {
            return None;
        }
        if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > Duration::from_secs(60)) {
            let _ = File::options()
                .write(true)
                .open(self.path(key))
                .and_then(|it| it.set_modified(SystemTime::now()));
        }
        Some(bytes)
    }

    /// Stores an entry if that is possible.
    pub fn put(&self, key: Key, bytes: &[u8]) {
        let _ = self.store(key, bytes);
    }

    fn store(&self, key: Key, bytes: &[u8]) -> io::Result<()> {
        let (share, size) = (self.capacity / u64::from(SHARDS), (bytes.len() + blake3::OUT_LEN) as u64);
        let room = share.checked_sub(size).ok_or(io::ErrorKind::FileTooLarge)?;
        let shard = self.shard(key);
        os::private_folders().create(&shard)?;
        // Listing thousands of small entries costs as much as a build. So the key's hash decides when to trim, about
        // once for each hundredth of the folder's share that is stored, and the trim leaves a tenth free.
        let lot = u64::from_le_bytes(key.0.as_bytes().as_chunks().0[1]) % share;
        if lot < size * 100 {
            trim(&shard, room.min(share - share / 10))?;
        }
        let mut file = tempfile::NamedTempFile::new_in(&shard)?;
        file.write_all(bytes)?;
        file.write_all(blake3::keyed_hash(key.0.as_bytes(), bytes).as_bytes())?;
        file.persist(self.path(key))?;
        Ok(())
    }

    fn shard(&self, key: Key) -> PathBuf {
        self.folder.join(format!("entries-{:x}", key.0.as_bytes()[0] % SHARDS))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.shard(key).join(key.0.to_hex().as_str())
    }
}

/// Deletes the least recently used files until the rest fit into `room`.
fn trim(shard: &Path, room: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, file.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(shard)?.flatten().filter_map(describe).collect();
    files.sort_unstable();
    let mut total = 0;
    for (_, size, path) in files.into_iter().rev() {
        total += size;
        if total > room {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: u32) -> Key {
        Key::new([&number.to_le_bytes()[..]])
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path().join("cache"), 1 << 20).unwrap();
        cache.put(key(1), b"contents");
        assert_eq!(cache.get(key(1)).unwrap(), b"contents");
        let file = cache.path(key(1));
        let mut bytes = fs::read(&file).unwrap();
        bytes[0] ^= 1;
        fs::write(&file, bytes).unwrap();
        assert_eq!(cache.get(key(1)), None);
    }

    #[test]
    fn the_size_is_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path().join("cache"), 64_000).unwrap();
        (0..300).for_each(|number| cache.put(key(number), &[0; 1000]));
        assert!((16..64).contains(&(0..300).filter_map(|number| cache.get(key(number))).count()));
        assert!(cache.get(key(299)).is_some());
    }

    #[test]
    fn a_folder_that_others_may_write_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        assert!(
            std::process::Command::new("chmod").arg("777").arg(folder.path()).status().unwrap().success()
        );
        assert!(Cache::open(folder.path().into(), 1 << 20).is_none());
    }
}
