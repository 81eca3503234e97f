/* AddressSanitizer watches only the ends of malloc's blocks, so under it the allocators make no
 * blocks of their own. GCC defines this macro itself. */
#ifndef KARAT_CORE_SANITIZER_H
#define KARAT_CORE_SANITIZER_H

#ifdef __has_feature
#if __has_feature(address_sanitizer) && !defined(__SANITIZE_ADDRESS__)
#define __SANITIZE_ADDRESS__ 1 // NOLINT(bugprone-reserved-identifier)
#endif
#endif

#ifdef __SANITIZE_ADDRESS__
enum { UNDER_ADDRESS_SANITIZER = 1 };
#else
enum { UNDER_ADDRESS_SANITIZER = 0 };
#endif

#endif
