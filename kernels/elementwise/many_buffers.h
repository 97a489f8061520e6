/* A kernel's MAP_MANY_BUFFERS parameters, and a list of them. */
#define TEN(X, n) \
    X(n##0), X(n##1), X(n##2), X(n##3), X(n##4), X(n##5), X(n##6), X(n##7), X(n##8), X(n##9)
#define FORTY(X) TEN(X, a), TEN(X, b), TEN(X, c), TEN(X, d)
#define PARAMETER(name) TK_GLOBAL void *name
#define NAME(name) name
