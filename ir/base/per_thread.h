// State that each thread has for itself, and that needs a destructor.
//
// A plain thread_local is destroyed before the program's static objects, and in any order with its
// thread_local ones, whose destructors may still call the library. This is made on demand, and
// destroyed after those. That of the thread which ends the process is never destroyed.

#ifndef IR_BASE_PER_THREAD_H_
#define IR_BASE_PER_THREAD_H_

#include <pthread.h>

#include <new>
#include <utility>

namespace tracejit {

// There is one for each `T`, which should therefore be a struct of the caller's own.
template <typename T>
class PerThread {
 public:
  static T& Get() {
    T* instance = instance_;
    return instance != nullptr ? *instance : Make();
  }

 private:
  [[gnu::cold, gnu::noinline]] static T& Make() {
    static const pthread_key_t kKey = [] {
      pthread_key_t key;
      if (pthread_key_create(&key, Destroy) != 0) throw std::bad_alloc();
      return key;
    }();
    instance_ = new T();
    pthread_setspecific(kKey, instance_);
    return *instance_;
  }

  static void Destroy(void*) { delete std::exchange(instance_, nullptr); }

  static inline thread_local constinit T* instance_ = nullptr;
};

}  // namespace tracejit

#endif  // IR_BASE_PER_THREAD_H_
