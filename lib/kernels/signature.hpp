// Follows a kernel's source, and makes the compiler describe its parameters as numbers: their
// count, and then for each its kind, dtype, constness and size. signature.c reads them.
struct __half;
struct __hip_bfloat16;
struct __nv_bfloat16;
struct hip_bfloat16;

namespace tenspect {

template <class A, class B> struct Same { enum { value = 0 }; };
template <class A> struct Same<A, A> { enum { value = 1 }; };
template <class T, class... Others> struct OneOf { enum { value = 0 }; };
template <class T, class First, class... Others> struct OneOf<T, First, Others...> {
    enum { value = Same<T, First>::value || OneOf<T, Others...>::value };
};

// The numbers of TspDtype.
template <class T> struct Dtype {
    enum {
        value = OneOf<T, bool>::value                                          ? 1
                : OneOf<T, signed char, char>::value                           ? 2
                : OneOf<T, short>::value                                       ? 3
                : OneOf<T, int>::value                                         ? 4
                : OneOf<T, long, long long>::value                             ? 5
                : OneOf<T, unsigned char>::value                               ? 6
                : OneOf<T, unsigned short>::value                              ? 7
                : OneOf<T, unsigned>::value                                    ? 8
                : OneOf<T, unsigned long, unsigned long long>::value           ? 9
                : OneOf<T, __half, TenspectHalf>::value                        ? 10
                : OneOf<T, hip_bfloat16, __hip_bfloat16, __nv_bfloat16>::value ? 11
                : OneOf<T, float>::value                                       ? 12
                : OneOf<T, double>::value                                      ? 13
                                                                               : 0
    };
};
template <class T> struct Dtype<volatile T> : Dtype<T> {};

struct Parameter {
    unsigned is_pointer, dtype, is_const, size;
};
template <class T> struct Describe {
    enum { is_pointer = 0, dtype = Dtype<T>::value, is_const = 0 };
};
template <class T> struct Describe<T *> : Describe<void> {
    enum { is_pointer = 1, dtype = Dtype<T>::value };
};
template <class T> struct Describe<const T *> : Describe<T *> { enum { is_const = 1 }; };

template <class Kernel> struct Signature;
template <class... T> struct Signature<void (*)(T...)> {
    unsigned count = sizeof...(T);
    Parameter parameters[sizeof...(T) + 1] = {
        {Describe<T>::is_pointer, Describe<T>::dtype, Describe<T>::is_const, sizeof(T)}...};
    unsigned end = 1; // Keeps it out of .bss, where the file would not have its bytes.
};
template <class... T> struct Signature<void (*)(T...) noexcept> : Signature<void (*)(T...)> {};

} // namespace tenspect
