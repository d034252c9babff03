// Rust's standard library takes random bytes from a library of Windows 10 that Wine 8.0 lacks. This stands in for it.

#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T size) { return RtlGenRandom(bytes, (ULONG)size); }
