/* The one function of bcryptprimitives.dll that Rust's standard library needs. Debian 12's Wine lacks that library. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T count) { return RtlGenRandom(bytes, (ULONG)count); }
