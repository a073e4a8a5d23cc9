//! Files and their names, owners and dates.

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::time::{Duration, SystemTime};

use windows_sys::Win32::Foundation::{GENERIC_ALL, GENERIC_WRITE, HANDLE, LocalFree};
use windows_sys::Win32::Security::Authorization::{GetSecurityInfo, SE_FILE_OBJECT};
use windows_sys::Win32::Security::*;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::SystemServices::{ACCESS_ALLOWED_ACE_TYPE, ACCESS_DENIED_ACE_TYPE};

/// Handles have no numbers that a host counts on.
pub fn above_standard_streams(file: File) -> io::Result<File> {
    Ok(file)
}

/// Moves the file's position.
pub fn write_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// For a name that the application or a compiler gives. Clang takes and gives UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// Nothing is left of it however the host ends.
pub fn create_scratch_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create_new(true);
    options.attributes(FILE_ATTRIBUTE_TEMPORARY).custom_flags(FILE_FLAG_DELETE_ON_CLOSE).open(path)
}

pub fn user_cache_folder() -> Option<PathBuf> {
    std::env::var_os("LOCALAPPDATA").map(PathBuf::from).filter(|path| path.is_absolute())
}

/// New folders inherit the rights of their parent, which within a user's profile are private.
pub fn private_folders() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true);
    builder
}

pub fn open_folder(folder: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder)
}

/// Whether no other user may change it, administrators aside.
pub fn is_private(file: &File) -> bool {
    const CHANGING: u32 = FILE_WRITE_DATA
        | FILE_APPEND_DATA
        | FILE_DELETE_CHILD
        | WRITE_DAC
        | WRITE_OWNER
        | GENERIC_WRITE
        | GENERIC_ALL;
    let (mut owner, mut rules, mut all) = (null_mut(), null_mut(), null_mut());
    // SAFETY: the owner and the rules lie in `all`, which is freed last. A rule is read as the type that it says.
    unsafe {
        let (handle, wanted) = (file.as_raw_handle(), OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION);
        if GetSecurityInfo(
            handle,
            SE_FILE_OBJECT,
            wanted,
            &mut owner,
            null_mut(),
            &mut rules,
            null_mut(),
            &mut all,
        ) != 0
        {
            return false;
        }
        let is_harmless = |index: u16| {
            let mut rule = null_mut();
            GetAce(rules, index.into(), &mut rule) != 0 && {
                let rule = rule.cast::<ACCESS_ALLOWED_ACE>();
                match u32::from((*rule).Header.AceType) {
                    ACCESS_ALLOWED_ACE_TYPE => {
                        (*rule).Mask & CHANGING == 0 || is_trusted((&raw mut (*rule).SidStart).cast())
                    }
                    kind => kind == ACCESS_DENIED_ACE_TYPE,
                }
            }
        };
        // Without a list, everyone may do anything.
        let is_private = !owner.is_null()
            && is_trusted(owner)
            && !rules.is_null()
            && (0..(*rules).AceCount).all(is_harmless);
        LocalFree(all);
        is_private
    }
}

/// # Safety
/// `account` is a valid identifier.
unsafe fn is_trusted(account: PSID) -> bool {
    const OWN_TOKEN: HANDLE = std::ptr::without_provenance_mut(-4isize as usize);
    let powerful =
        [WinLocalSystemSid, WinBuiltinAdministratorsSid, WinCreatorOwnerSid, WinCreatorOwnerRightsSid];
    // A `TOKEN_USER` or `TOKEN_OWNER`. Each starts with a pointer to the identifier behind it.
    let mut answer: [PSID; 32] = [null_mut(); 32];
    // SAFETY: as the caller promises, and the call writes no more than it is given room for.
    unsafe {
        let mut is_own = |role| {
            GetTokenInformation(
                OWN_TOKEN,
                role,
                answer.as_mut_ptr().cast(),
                size_of_val(&answer) as u32,
                &mut 0,
            ) != 0
                && EqualSid(answer[0], account) != 0
        };
        is_own(TokenUser)
            || is_own(TokenOwner)
            || powerful.into_iter().any(|it| IsWellKnownSid(account, it) != 0)
    }
}

pub fn is_program(file: &Metadata) -> bool {
    file.is_file()
}

/// A copy keeps the time of modification, but is newly created. Some file systems round down to two seconds.
pub fn last_change(file: &Metadata) -> SystemTime {
    let latest = [file.modified(), file.created()].into_iter().flatten().max();
    latest.unwrap_or_else(SystemTime::now) + Duration::from_secs(2)
}
