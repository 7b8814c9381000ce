import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;

/** Runs Artemis on the config whose URL is given, until it is killed. */
void main(String[] args) throws Exception {
  new EmbeddedActiveMQ().setConfigResourcePath(args[0]).start();
  Thread.currentThread().join();
}
