package shop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;

/** A light, steady load. A line of input adds a thread that is busy for 3 s. */
public class Spike {
    static volatile long sink;

    static void serve() {
        for (int i = 0; i < 300000; i++) {
            sink += i;
        }
    }

    static void rebuildIndex() {
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < 3000000000L) {
            TreeMap<Integer, Integer> index = new TreeMap<>();
            for (int i = 0; i < 20000; i++) {
                index.put(i * 7919 % 20011, i);
            }
            sink += index.size();
        }
    }

    static void handle(boolean isSteady) {
        while (isSteady) {
            serve();
            LockSupport.parkNanos(5000000);
        }
        rebuildIndex();
    }

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        Thread steady = new Thread(() -> handle(true));
        Thread spike = new Thread(() -> handle(false));

        steady.setDaemon(true);
        steady.start();
        System.out.println("ready");
        input.readLine();
        spike.start();
        spike.join();
        System.out.println("done");
        input.readLine();
    }
}
