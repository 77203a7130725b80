package shop;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Usage: shop.Waits blocked|fight|holder. Threads that wait for ever, that take two locks in turns,
 * or that one thread keeps from a monitor.
 */
public class Waits {
    static final Object MONITOR = new Object(), SIGNAL = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final BlockingQueue<String> JOBS = new LinkedBlockingQueue<>();

    interface Task {
        void run() throws Exception;
    }

    static void enter() {
        synchronized (MONITOR) {
            LockSupport.parkNanos(1000000);
        }
    }

    static void acquire() {
        LOCK.lock();
        LockSupport.parkNanos(1000000);
        LOCK.unlock();
    }

    static void rebuild() throws Exception {
        synchronized (MONITOR) {
            Thread.sleep(50);
        }
        Thread.sleep(5);
    }

    static void lookUp() throws Exception {
        synchronized (MONITOR) {
            JOBS.peek();
        }
        Thread.sleep(5);
    }

    static void await() throws Exception {
        synchronized (SIGNAL) {
            SIGNAL.wait();
        }
    }

    static void take() throws Exception { JOBS.take(); }

    static void read() throws Exception { System.in.read(); }

    static void start(String name, Task task) {
        new Thread(() -> {
            try {
                for (;;)
                    task.run();
            } catch (Exception error) {
                System.exit(1);
            }
        }, name).start();
    }

    static void play() throws Exception {
        for (int i = 0; i < 3; i++) {
            start("enter", Waits::enter);
            start("acquire", Waits::acquire);
        }
        start("await", Waits::await);
        start("take", Waits::take);
        start("read", Waits::read);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("holder")) {
            start("rebuild", Waits::rebuild);
            start("look up", Waits::lookUp);
            start("await", Waits::await);
            start("take", Waits::take);
            System.out.println("ready");
            return;
        }
        if (arguments[0].equals("fight"))
            play();
        LOCK.lock();
        synchronized (MONITOR) {
            play();
        }
    }
}
