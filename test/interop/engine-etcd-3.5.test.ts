import { etcdDriver } from "../engine-suite/etcd-driver.js";
import { engineSuite } from "../engine-suite/suite.js";

engineSuite(etcdDriver("etcd-3.5"));
